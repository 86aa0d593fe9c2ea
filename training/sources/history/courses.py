"""How a simulated change runs its course through a window."""

import torch
from torch import Tensor

from upriver.training.sources.draws import happens, log_normal
from upriver.training.sources.history.priors import COURSES, DISTRACTIONS

_FEWEST_ROWS_FOR_UNREST = 5


def fault_course(length: int, sources: Tensor) -> Tensor:
    """`[length, rows, nodes, 1]`: the share of its effect that each node shows at each time."""
    rows = len(sources)
    each, time = (rows, 1), torch.arange(length).view(-1, 1, 1)
    start = COURSES.latest * length * torch.rand(each) * happens(COURSES.late, *each)
    lag = COURSES.longest_lag * length * torch.rand(each) * happens(COURSES.lagged, *each)
    lag = lag * ~sources * torch.rand(sources.shape)
    onset = (start + lag).floor().clamp(max=length - 1)
    course = ((1 + time - onset) / (1 + lag)).clamp(0, 1)

    kind = torch.rand(each)
    ramp, burst = kind < COURSES.ramp, kind > 1 - COURSES.burst
    course = course.where(~ramp, course * (1 + time - onset) / (length - onset))
    flares = happens(COURSES.burst_share.draw(*each), length, *each) | (time == onset)
    course = course * (flares | ~burst)
    if length >= _FEWEST_ROWS_FOR_UNREST:
        left = ((onset - time).clamp(max=0) / (length * COURSES.fading_time.draw(*each))).exp()
        course = course * left.where(happens(COURSES.fading, *each), 1.0)
        noise = COURSES.unrest_size * torch.randn(length, *each)
        course = course * noise.where(happens(COURSES.unrest, *each), 1.0)
    if length > 1:
        course = course * log_normal(COURSES.jitter * torch.rand(each), *course.shape)
    return course.unsqueeze(3)


def feedback_course(course: Tensor) -> Tensor:
    """The same for what the fault's own `course` causes later: a delay, and then a slow rise."""
    length, rows, nodes, _ = course.shape
    begun = (course != 0).any(dim=2, keepdim=True).cumsum(dim=0) > 0
    delay = 1 + length * COURSES.feedback_delay.draw(rows, nodes, 1)
    return (2 * (begun.cumsum(dim=0) - delay) / length).clamp(0, 1)


def spike_course(length: int, rows: int, nodes: int) -> Tensor:
    """The same for what is unrelated, which is mostly over in one row."""
    time = torch.arange(length).view(-1, 1, 1)
    lasting = happens(DISTRACTIONS.lasting, rows, nodes)
    return ((time == torch.randint(length, (rows, nodes))) | lasting).unsqueeze(3)
