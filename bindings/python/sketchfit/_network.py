"""Generative networks, whose range is a model class for `recover`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import FLOAT64, host_array
from ._call import Call
from ._native import Names, ffi, lib

ACTIVATIONS = Names("skf_activation", "SKF_ACTIVATION_")
Function = Callable[[NDArray[Any]], Any]


def write_returned(out: NDArray[Any], returned: Any, name: str) -> None:
    """Stores what a caller's function returned, which may have the signal's own shape."""
    values = Call(returned).read(returned, f"what {name} returned").numpy()
    fits = values.shape == out.shape if out.ndim > 1 else values.size == out.size
    if not fits:
        raise ValueError(f"{name} returned shape {values.shape}, but must give {out.shape}")
    if not np.can_cast(values.dtype, out.dtype, "same_kind"):
        raise ValueError(f"{name} returned {values.dtype}, but must give {out.dtype}")
    out[...] = values.reshape(out.shape)


class Network:
    """A trained network from real latent vectors, about standard normal, to real signals.

    `Network(layers)` takes dense layers. Each is a matrix of shape (outputs, inputs), or a tuple
    `(weights, bias)` or `(weights, bias, activation)`. The activation is "relu", "leaky_relu",
    "tanh", "sigmoid" or "none"; by default "relu", but "none" in the last layer.

    `Network(function, latent=k)` takes any function of a NumPy vector. Unless `jacobian` gives its
    derivatives, of shape (outputs, k), finite differences do.
    """

    def __init__(
        self,
        layers: Sequence[Any] | Function,
        *,
        latent: int | None = None,
        jacobian: Function | None = None,
    ) -> None:
        self._function = layers if callable(layers) else None
        self._jacobian = jacobian
        self._layers: list[tuple[Any, Any, int]] = []
        if callable(layers):
            if latent is None or latent < 1:
                raise ValueError("a network that is a function needs `latent`, 1 or more")
            self.latent = latent
            return
        if latent is not None or jacobian is not None or not len(layers):
            raise ValueError("a network needs layers, or else a function and `latent`")
        for index, layer in enumerate(layers):
            given: list[Any] = list(layer) if isinstance(layer, tuple) else [layer]
            defaults: list[Any] = [None, None, "relu" if index + 1 < len(layers) else "none"]
            weights, bias, activation = given + defaults[len(given) :]
            self._layers.append((weights, bias, ACTIVATIONS.code(activation, "an activation")))
        first = self._layers[0][0]
        self.latent = Call(first).read(first, "the first layer").matrix_shape[1]

    @property
    def arrays(self) -> list[Any]:
        """The weights, which a call must follow to their device."""
        return [layer[0] for layer in self._layers]

    def describe(self, call: Call) -> Any:
        """An `skf_network *`."""
        if self._function:
            return call.struct(
                "skf_network",
                generate=call.callback("skf_generator_callback", self._generate),
                latent=self.latent,
                differences=self._jacobian is None,
            )
        layers = ffi.new("skf_layer[]", len(self._layers))
        for index, (weights, bias, activation) in enumerate(self._layers):
            layers[index].weights = call.input(weights, f"layer {index}", FLOAT64).view[0]
            if bias is not None:
                layers[index].bias = call.input(bias, f"layer {index}'s bias", FLOAT64).view[0]
            layers[index].activation = activation
        return call.struct("skf_network", layer_count=len(layers), layers=layers)

    def _generate(self, user: Any, latent: Any, output: Any, jacobian: Any, stream: Any) -> int:
        assert self._function
        given = host_array(latent)[:, 0]
        write_returned(host_array(output)[:, 0], self._function(given.copy()), "the network")
        if jacobian and self._jacobian:
            write_returned(host_array(jacobian), self._jacobian(given.copy()), "jacobian")
        return 0

    def differences(self, count: int = 256, *, seed: int = 0, device: Any = "auto") -> Any:
        """Differences of random outputs, one to a column: the `vectors` with which `plan` finds a
        sampling distribution for this network."""
        call = Call(*self.arrays, device=device)
        if self._function:
            outputs = self._function(np.zeros(self.latent))
            rows = int(np.prod(call.read(outputs, "what the network returned").shape))
        else:
            rows = call.read(self.arrays[-1], "the last layer").matrix_shape[0]
        vectors = call.empty((rows, count), FLOAT64)
        call.run(lib.skf_network_differences, self.describe(call), seed, vectors.view)
        return vectors.result()
