"""What every task shares: splitting, fitting, choosing, and what a job costs.

| To | See |
|---|---|
| Start and end a run | `arguments`, `environment`, `progress`, `trained` |
| Prepare rows | `centring`, `wild_cells`, `cleaning`, `split`, `gaps`, `scaling`, `rows` |
| State the problem | `objective`, `problem` |
| Fit by descent | `fitting`, `muon` |
| Fit in closed form | `ridge`, `grouped_ridge`, `batched_ridge` |
| Build the posters' networks | `dcn`, `aagcn`, `shift_choice`, `shift_moments` |
| Choose among candidates | `selection`, which runs them as `jobs`, on `workers` or a `cluster` |
| Bound a job | `budget`, `memory`, `machine` |
| Calibrate | `calibration`, `conformal` |
"""
