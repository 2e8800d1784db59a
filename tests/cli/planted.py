"""Binary machines that are too large to enumerate, and have far modes, but whose log Z and samples are known.

The visible units fall into blocks, each with a few hidden units of its own. Some more hidden units, the switches, reach
all visible units. Given the switches the blocks are independent, and the switches' state names the mode.
"""

import numpy as np
from program import all_states


def log_sum(values, axis=None):
    return np.logaddexp.reduce(values, axis=axis)


class Planted:
    def __init__(self, seed, blocks=12, width=40, own=8, on=(0.35, 0.2), spread=0.7):
        """`on` has each switch's probability, and `spread` is that of the blocks' weights."""
        random = np.random.default_rng(seed)

        def normal(mean, deviation, shape):
            return random.normal(mean, deviation, shape).astype("f4").astype(float)

        local = normal(0, spread, (blocks, width, own))
        reach = normal(np.linspace(1.2, -0.6, len(on)), 0.7, (blocks * width, len(on)))
        bias = normal(-2.2 - local.sum(2).ravel() / 2, 0.7, blocks * width)
        own_bias = normal(-0.2 * local.sum(1), 0.5, (blocks, own))
        self.own_states, self.switches = all_states(own), all_states(len(on))
        fields = (bias + self.switches @ reach.T).reshape(-1, blocks, 1, width)
        fields = fields + np.einsum("ho,bwo->bhw", self.own_states, local)
        self.table = np.logaddexp(0, fields).sum(3) + own_bias @ self.own_states.T  # mode, block, state
        masses = log_sum(self.table, 2).sum(1)
        switch_bias = np.zeros(len(on))
        for _ in range(3000):
            for index, share in enumerate(on):
                total, is_on = masses + self.switches @ switch_bias, self.switches[:, index] == 1
                switch_bias[index] += np.log(share / (1 - share)) - log_sum(total[is_on]) + log_sum(total[~is_on])
        switch_bias = switch_bias.astype("f4").astype(float)
        self.log_z = log_sum(masses + self.switches @ switch_bias)
        self.shares = np.exp(masses + self.switches @ switch_bias - self.log_z)
        weights = np.zeros((blocks, width, blocks, own))
        weights[range(blocks), :, range(blocks)] = local
        self.tensors = {
            "weights": np.hstack([weights.reshape(blocks * width, -1), reach]),
            "visible.bias": bias,
            "hidden.bias": np.concatenate([own_bias.ravel(), switch_bias]),
        }

    def sample(self, count, seed=0):
        random = np.random.default_rng(seed)
        modes = random.choice(len(self.shares), count, p=self.shares)
        picks = (self.table[modes] + random.gumbel(size=(count, *self.table.shape[1:]))).argmax(2)
        hidden = np.hstack([self.own_states[picks].reshape(count, -1), self.switches[modes]])
        fields = hidden @ self.tensors["weights"].T + self.tensors["visible.bias"]
        return (random.logistic(size=fields.shape) < fields).astype("u1")

    def log_p(self, rows):
        fields = rows @ self.tensors["weights"] + self.tensors["hidden.bias"]
        return rows @ self.tensors["visible.bias"] + np.logaddexp(0, fields).sum(1) - self.log_z

    def given(self, row):
        """log p of a row's cells that are not NaN, and the row with the means of the others."""
        blocks, own = self.table.shape[1], self.own_states.shape[1]
        weights, biases = self.tensors["weights"], self.tensors["hidden.bias"]
        local = weights[:, : blocks * own].reshape(blocks, -1, blocks, own)[range(blocks), :, range(blocks)]
        fields = self.tensors["visible.bias"] + self.switches @ weights[:, blocks * own :].T
        fields = fields.reshape(len(fields), blocks, 1, -1) + np.einsum("ho,bwo->bhw", self.own_states, local)
        cells = row.reshape(blocks, 1, -1)
        table = np.where(np.isnan(cells), np.logaddexp(0, fields), cells * fields).sum(3)
        table += biases[: blocks * own].reshape(blocks, own) @ self.own_states.T
        masses = log_sum(table, 2).sum(1) + self.switches @ biases[blocks * own :]
        shares = np.exp(table - log_sum(table, 2)[..., None] + (masses - log_sum(masses))[:, None, None])
        means = np.einsum("mbh,mbhw->bw", shares, 1 / (1 + np.exp(-fields))).ravel()
        return log_sum(masses) - self.log_z, np.where(np.isnan(row), means, row)

    def shares_of(self, rows):
        fields = rows @ self.tensors["weights"] + self.tensors["hidden.bias"]
        is_on = fields[:, -self.switches.shape[1] :] > 0
        return (is_on[:, None] == self.switches).all(2).mean(0)


def clustered(unit, random):
    """Rows of three far clusters, for this type of visible unit."""
    centres = random.random((3, 30))[random.choice(3, 600, p=[0.6, 0.3, 0.1])] < 0.5
    noise = random.random(centres.shape)
    return {
        "bernoulli": centres ^ (noise < 0.05),
        "spin": 2.0 * (centres ^ (noise < 0.05)) - 1,
        "gaussian": 2 * centres + random.normal(size=centres.shape),
        "drelu": 2 * centres + random.normal(size=centres.shape),
        "rectified": 2 * centres + abs(random.normal(size=centres.shape)),
        "truncated_exponential": np.where(centres, 1 - noise**4, noise**4),
        "poisson": random.poisson(0.5 + 4 * centres),
        "categorical": np.where(noise < 0.1, 2, centres),
    }[unit]
