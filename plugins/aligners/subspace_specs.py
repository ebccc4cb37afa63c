"""Settings of the subspace aligners, which serve the classification task."""

from typing import TYPE_CHECKING, Literal

from pydantic import PositiveInt

from dafw.plugin import SubspaceSpec

if TYPE_CHECKING:
    from dafw.nn import Subspace


class BasisSpec(SubspaceSpec):
    dimensions: PositiveInt = 49
    """Of each basis, if the data has that many."""


class SourcePcaSpec(BasisSpec):
    """Both domains on the source's principal components."""

    type: Literal["pca_s"] = "pca_s"

    def build(self) -> Subspace:
        from .subspaces import Principal

        return Principal(self.dimensions, of_target=False)


class TargetPcaSpec(BasisSpec):
    """Both domains on the target's principal components."""

    type: Literal["pca_t"] = "pca_t"

    def build(self) -> Subspace:
        from .subspaces import Principal

        return Principal(self.dimensions, of_target=True)


class GfkPcaSpec(BasisSpec):
    """The geodesic flow kernel (Gong et al. 2012) between the domains' principal subspaces."""

    type: Literal["gfk_pca"] = "gfk_pca"

    def build(self) -> Subspace:
        from .subspaces import GeodesicFlow

        return GeodesicFlow(self.dimensions, discriminant=False)


class GfkLdaSpec(BasisSpec):
    """The geodesic flow kernel from the source's discriminant subspace."""

    type: Literal["gfk_lda"] = "gfk_lda"

    def build(self) -> Subspace:
        from .subspaces import GeodesicFlow

        return GeodesicFlow(self.dimensions, discriminant=True)


class AlignmentSpec(BasisSpec):
    """Subspace alignment (Fernando et al. 2013)."""

    type: Literal["sa"] = "sa"

    def build(self) -> Subspace:
        from .subspaces import Alignment

        return Alignment(self.dimensions)
