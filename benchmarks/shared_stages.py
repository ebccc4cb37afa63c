"""What sharing stages saves: give it the output folders of runs that used one cache."""

import sys
from pathlib import Path

from dafw.reporting.record import read_record

records = [read_record(Path(folder))[0] for folder in sys.argv[1:]]
trials = [{s.key: s.seconds for s in t.stages} for record in records for t in record.trials]
alone = sum(sum(trial.values()) for trial in trials)
shared = sum({key: seconds for trial in trials for key, seconds in trial.items()}.values())
print(f"{alone / 60:.0f} min alone, {shared / 60:.0f} min shared: {alone / shared:.2f}×")
