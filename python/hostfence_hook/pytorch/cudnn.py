"""cuDNN cannot start on a virtual runtime, and its operators have no CPU kernels."""

import torch


def turn_off_unseen() -> None:
    """Makes PyTorch choose its own operators. The program sees and sets the switch as usual."""
    is_enabled = torch._C._get_cudnn_enabled()
    torch._C._set_cudnn_enabled(False)

    def set_enabled(value: bool) -> None:
        nonlocal is_enabled
        is_enabled = value

    # `torch._C._get_cudnn_enabled` stays truthful, because recurrent layers ask it whether to call
    # cuDNN. `flags` saves its answer, and so would restore the wrong value.
    cudnn = torch.backends.cudnn
    set_flags = cudnn.m.set_flags

    def set_flags_unseen(*arguments: object, **keywords: object) -> tuple[object, ...]:
        return (is_enabled, *set_flags(*arguments, **keywords)[1:])

    vars(torch._C)["_set_cudnn_enabled"] = set_enabled
    vars(cudnn.m)["set_flags"] = set_flags_unseen
    type(cudnn).enabled = torch.backends.ContextProp(lambda: is_enabled, set_enabled)
