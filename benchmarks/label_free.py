"""The rank correlation of the label-free score with the targets' mean AP50.

Give it the output folders of runs on one data set, made with `--set label_free=true`.
"""

import sys
from pathlib import Path
from statistics import mean

from scipy.stats import spearmanr

from dafw.reporting.record import read_record

models = set()
for record, rows in (read_record(Path(folder)) for folder in sys.argv[1:]):
    for trial in record.trials:
        own = [row for row in rows if (row["variant"], row["seed"]) == (trial.variant, trial.seed)]
        if not trial.oracle:
            models.add((trial.label_free, mean(r["ap50"] for r in own if r["role"] == "target")))
print(f"Spearman's ρ = {spearmanr(*zip(*models)).statistic:.2f} over {len(models)} models")
