"""The sampler's stages as plain formulas, with no thought for speed. A dropped token's logit is minus infinity."""

from dataclasses import dataclass, field

import numpy as np

STATISTICS_SIZE = 3000


@dataclass
class Sampling:
    """As SamplingSettings in adapter/sampling/settings.h."""

    seed: int = 0
    guidance_scale: float = 1
    logit_bias: list[dict] = field(default_factory=list)
    dry_multiplier: float = 0
    dry_base: float = 1.75
    dry_allowed_length: int = 2
    dry_penalty_last_n: int = 0
    dry_sequence_breakers: tuple[str, ...] = ()
    sampler_order: tuple[int, ...] = (6, 0, 1, 3, 4, 2, 5)
    min_keep: int = 1
    rep_pen_range: int = 1
    rep_pen: float = 1
    rep_pen_slope: float = 1
    presence_penalty: float = 0
    frequency_penalty: float = 0
    top_k: int = 0
    top_a: float = 0
    tfs: float = 1
    typical: float = 1
    top_p: float = 1
    min_p: float = 0
    temperature: float = 1
    dynatemp_range: float = 0
    dynatemp_exponent: float = 1
    smoothing_factor: float = 0
    smoothing_curve: float = 1
    nsigma: float = 0
    infill_sampler: bool = False
    xtc_threshold: float = 0.2
    xtc_probability: float = 0
    adaptive_target: float = -1
    adaptive_decay: float = 0.9
    mirostat: int = 0
    mirostat_tau: float = 5
    mirostat_eta: float = 0.1


def log_softmax(logits):
    shifted = logits - logits.max()
    return shifted - np.log(np.exp(shifted).sum())


def softmax(logits):
    return np.exp(log_softmax(logits))


def entropy(logits):
    return -(softmax(logits) * log_softmax(logits)).sum()


def ranking(logits):
    """The candidates, likeliest first."""
    return np.argsort(-logits, kind="stable")[: np.isfinite(logits).sum()]


def only(logits, tokens):
    return np.where(np.isin(np.arange(len(logits)), tokens), logits, -np.inf)


def head(logits, length, s):
    return only(logits, ranking(logits)[: max(length, s.min_keep, 1)])


def top_k(logits, s):
    return head(logits, s.top_k, s) if s.top_k >= 1 else logits


def top_a(logits, s):
    p = softmax(logits)
    return head(logits, (p >= s.top_a * p.max() ** 2).sum(), s)


def top_p_then_min_p(logits, s):
    if s.top_p < 1:
        logits = head(logits, (softmax(logits)[ranking(logits)].cumsum() < s.top_p).sum() + 1, s)
    min_p = 0.002 if s.adaptive_target > 0 and s.min_p == 0 and s.top_p == 1 else s.min_p
    p = softmax(logits)
    return head(logits, (p >= min_p * p.max()).sum(), s)


def tail_free(logits, s):
    bends = np.abs(np.diff(softmax(logits)[ranking(logits)], 2))
    if s.tfs >= 1 or len(bends) == 0:
        return logits
    cuts = [i for i, total in enumerate((bends / bends.sum()).cumsum()) if i >= 1 and total > s.tfs]
    return head(logits, cuts[0], s) if cuts else logits


def typical(logits, s):
    if s.typical >= 1:
        return logits
    order = ranking(-np.abs(-log_softmax(logits) - entropy(logits[ranking(logits)])))
    length = (softmax(logits)[order].cumsum() <= s.typical).sum() + 1
    return only(logits, order[: max(length, s.min_keep)])


def smoothed_at(logits, temperature, s):
    if temperature <= 0:
        return only(logits, ranking(logits)[:1])
    logits = logits / temperature
    if s.smoothing_factor > 0:
        left = np.isfinite(logits)
        d, f, c = logits[left] - logits.max(), s.smoothing_factor, s.smoothing_curve
        logits[left] = logits.max() - f * d**2 * (3 - c) / 2 + f * d**3 * (c - 1) / 2
    return logits


def temperature_stage(logits, s):
    temperature = s.temperature
    top = logits[ranking(logits)[:STATISTICS_SIZE]]
    if s.dynatemp_range != 0 and temperature > 0 and len(top) > 1:
        low, high = max(0, temperature - s.dynatemp_range), max(0, temperature + s.dynatemp_range)
        temperature = low + (high - low) * (entropy(top) / np.log(len(top))) ** s.dynatemp_exponent
    logits = smoothed_at(logits, temperature, s)
    if s.nsigma > 0:
        sigma = logits[ranking(logits)[:STATISTICS_SIZE]].std()
        logits = head(logits, (logits >= logits.max() - s.nsigma * sigma).sum(), s)
    return logits


def penalties(logits, history, s):
    logits = logits.copy()
    window = history[::-1][: s.rep_pen_range]
    for token in set(window):
        is_recent = token in window[: s.rep_pen_range // 2]
        factor = s.rep_pen if is_recent or s.rep_pen <= 1 else 1 + (s.rep_pen - 1) * s.rep_pen_slope
        logits[token] = logits[token] / factor if logits[token] > 0 else logits[token] * factor
        logits[token] -= s.presence_penalty + s.frequency_penalty * window.count(token)
    return logits


def dry(logits, history, spellings, s):
    window = history[-s.dry_penalty_last_n :] if s.dry_penalty_last_n > 0 else history
    text = "".join(spellings[token] for token in window)
    broken_until = max((text.rfind(b) + len(b) for b in s.dry_sequence_breakers if b and b in text), default=0)
    starts = np.cumsum([0, *(len(spellings[token]) for token in window)])[:-1]
    unbroken = (starts >= broken_until).sum()
    if s.dry_multiplier <= 0 or unbroken <= s.dry_allowed_length:
        return logits
    loss = np.zeros(len(logits))
    for index, token in enumerate(window):
        for length in range(s.dry_allowed_length, min(index, unbroken) + 1):
            if window[index - length : index] == window[-length:]:
                loss[token] = max(loss[token], s.dry_multiplier * s.dry_base ** (length - s.dry_allowed_length))
    return logits - loss


def xtc(logits, s):
    order = ranking(logits)
    excluded = max((softmax(logits) >= s.xtc_threshold).sum() - 1, 0)
    return only(logits, order[excluded:]) if s.xtc_threshold <= 0.5 and len(order) - excluded >= s.min_keep else logits


def mirostat_1(logits, mu, s):
    p = softmax(logits)[ranking(logits)[:100]]
    if len(p) == 1:
        return logits
    i = np.arange(1, len(p))
    t, b = np.log((i + 1) / i), np.log(p[:-1] / p[1:])
    exponent = (t * b).sum() / (t * t).sum()
    k = ((exponent - 1) * 2**mu / (1 - len(logits) ** (1 - exponent))) ** (1 / exponent)
    return head(logits, int(k), s)


def mirostat_2(logits, mu, s):
    return head(logits, (-log_softmax(logits) / np.log(2) <= mu).sum(), s)


class Chain:
    """One request's stages and their state. Any chance of XTC counts as certain."""

    def __init__(self, settings, spellings, history, bans, allowed, negative_logits):
        self.settings = settings
        self.spellings = spellings
        self.history = list(history)
        self.bans = list(bans)
        self.allowed = allowed or range(len(spellings))
        self.negative_logits = np.array(negative_logits)
        self.decay = np.clip(settings.adaptive_decay, 0.01, 0.99)
        self.mu = 2 * settings.mirostat_tau
        self.sum = settings.adaptive_target / (1 - self.decay)
        self.weight = 1 / (1 - self.decay)

    def logprobs(self, model_logits):
        s = self.settings
        logits = model_logits.copy()
        if len(self.negative_logits) > 0:
            logits = self.negative_logits + s.guidance_scale * (logits - self.negative_logits)
        logits[self.bans] = -np.inf
        for entry in s.logit_bias:
            logits[entry["token"]] += entry["bias"]
        logits = only(dry(logits, self.history, self.spellings, s), self.allowed)
        if s.mirostat in (1, 2):
            logits = smoothed_at(penalties(logits, self.history, s), s.temperature, s)
            return log_softmax((mirostat_1 if s.mirostat == 1 else mirostat_2)(logits, self.mu, s))

        stages = [top_k, top_a, top_p_then_min_p, tail_free, typical, temperature_stage]
        for stage in s.sampler_order:
            logits = penalties(logits, self.history, s) if stage == 6 else stages[stage](logits, s)
        if s.xtc_probability > 0:
            logits = xtc(logits, s)
        if s.adaptive_target > 0:
            d = np.abs(softmax(logits) - np.clip(2 * s.adaptive_target - self.sum / self.weight, 0, 1)) / 0.3
            logits = only(5 - 10 * d**2 / (1 + d), ranking(logits))
        return log_softmax(logits)

    def accept(self, model_logits, token):
        s = self.settings
        if s.mirostat in (1, 2):
            self.mu -= s.mirostat_eta * (-self.logprobs(model_logits)[token] / np.log(2) - s.mirostat_tau)
        elif s.adaptive_target > 0:
            self.sum = softmax(model_logits)[token] + self.decay * self.sum
            self.weight = 1 + self.decay * self.weight
        self.history.append(token)
