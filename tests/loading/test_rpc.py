"""Two hosts on loopback. Their devices stand in for GPUs too."""

import contextlib
import os
import socket
import threading

import psutil
import pytest

from kcpp._errors import ModelError, RequestError
from kcpp.engine.inquiries import estimate_memory, list_devices
from kcpp.engine.rpc import probe_hosts_when_silent
from tests.loading.helpers import Host, distance, fingerprint, info_of, loaded, logprobs, notes_of, settings_from
from tests.support.engines import complete
from tests.support.real_models import small_model
from tests.support.servers import Server, events_of, run_kcpp, wait_until
from tests.support.toy_models import EXPERTS, LAYERS, WIDTH

ROUNDING = 0.1
EXPERT_MATRIX = EXPERTS * 128 * WIDTH * 34 // 32


@pytest.fixture(scope="module")
def hosts():
    with contextlib.closing(Host()) as first, contextlib.closing(Host()) as second:
        yield first, second


@pytest.fixture(scope="module")
def targets(hosts):
    return f"--rpctargets {hosts[0].address},{hosts[1].address}"


def on_hosts(memory, hosts, part="weights"):
    amounts = {place.description: getattr(place, part) for place in memory.places}
    return [amounts.get(host.address, 0) for host in hosts]


def layers_on(memory, hosts):
    """By their caches, which are all of one size."""
    each = sum(place.context for place in memory.places) / LAYERS
    return [amount / each for amount in on_hosts(memory, hosts, "context")]


def test_a_host_listens_on_loopback_and_warns(hosts):
    listening = [each.laddr for each in psutil.Process(hosts[0].process.pid).net_connections() if not each.raddr]
    assert listening == [("127.0.0.1", hosts[0].port)]
    assert "Warning  The RPC protocol has no authentication" in hosts[0].output
    taken = run_kcpp("--rpcmode", "host", "--rpcport", hosts[0].port, scripted=False)
    assert (taken.returncode, taken.stderr.count("\n"), "is in use" in taken.stderr) == (1, 1, True)


def test_a_real_model_split_over_two_hosts_writes_the_same(hosts, targets):
    def text(model):
        return complete(model, "The first five planets are Mercury,", temperature=0, rep_pen=1, max_length=12)[0]

    with loaded(small_model(), "-c 256 --poolsize 256 --device none") as local:
        expected = text(local)
    with loaded(small_model(), "-c 256 --poolsize 256", targets) as split:
        assert min(on_hosts(split.info.memory, hosts)) > split.info.weight_bytes / 4
        assert text(split) == expected
    assert expected.startswith(" Venus")


@pytest.mark.parametrize(
    ("flags", "layers"),
    [
        ("-ts 1 4", [1, 3]),
        ("-ts 3,2", [3, 1]),
        ("-ts 0 1", [0, 4]),
        ("-ngl 3 -ts 1 2", [1, 1]),
        ("-ngl 0", [0, 0]),
        ("-ngl all --splitmode none", [4, 0]),
        ("--splitmode none --maingpu 1", [0, 4]),
        ("--device SECOND", [0, 4]),
        ("--device SECOND,FIRST -ts 1 4", [3, 1]),
        ("--lowvram", [0, 0]),
        ("--usecpu", [0, 0]),
        ("-ts 1 4 --quantkv q8_0 --nohost --noopoffload --nommap", [1, 3]),
    ],
)
def test_layers_go_where_they_are_sent(toy, hosts, targets, flags, layers):
    only_hosts = "" if "--device" in flags else "--device FIRST,SECOND"
    flags = f"{flags} {only_hosts}".replace("FIRST", hosts[0].address).replace("SECOND", hosts[1].address)
    with loaded(toy, targets, flags) as model:
        assert layers_on(model.info.memory, hosts) == layers
        assert distance(logprobs(model), fingerprint(toy, "--device none")) < ROUNDING


def test_each_matrix_can_be_split_between_the_hosts(toy, targets):
    with loaded(toy, targets, "--splitmode tensor") as model:
        assert model.info.gpu_layers == LAYERS + 1
        assert distance(logprobs(model), fingerprint(toy)) < ROUNDING


@pytest.mark.parametrize(
    ("flags", "matrices_in_ram"),
    [
        ("--moecpu", 3 * LAYERS),
        ("--moecpu 1", 3),
        ("--moecpu 3 --moecpuparts down", 3),
        ("--moecpu --moecpuparts upgate", 2 * LAYERS),
        (r"-ot blk\.[01]\.ffn_up_exps=CPU", 2),
        (r"-ot blk\.0\.ffn_up_exps=SECOND --moecpu 1", 2),
    ],
)
def test_experts_and_tensors_stay_in_ram(toy_with_experts, hosts, targets, flags, matrices_in_ram):
    usual = info_of(toy_with_experts, targets).memory.at("RAM").weights
    with loaded(toy_with_experts, targets, flags.replace("SECOND", hosts[1].address)) as model:
        assert (model.info.memory.at("RAM").weights - usual) / EXPERT_MATRIX == pytest.approx(matrices_in_ram, abs=0.1)
        assert distance(logprobs(model), fingerprint(toy_with_experts, "--device none")) < 2 * ROUNDING


def test_experts_in_ram_are_cached_on_a_device(toy_with_experts, hosts, targets):
    usual = sum(on_hosts(info_of(toy_with_experts, targets, "--moecpu").memory, hosts, "total"))
    with loaded(toy_with_experts, targets, "--moecpu --moecache 1") as model:
        assert sum(on_hosts(model.info.memory, hosts, "total")) > usual + 3 * EXPERT_MATRIX
        assert distance(logprobs(model), fingerprint(toy_with_experts, "--device none")) < 2 * ROUNDING


def test_a_cache_for_experts_that_are_not_in_ram_is_noted(toy_with_experts, targets):
    assert "--moecache has no effect" in notes_of(toy_with_experts, targets, "--moecache 1")


@pytest.mark.parametrize("by_hand", ["", "-ot attn_q=CPU"])
def test_fitting_leaves_the_margin_free(toy, hosts, by_hand):
    """Each layer's cache takes 16 MiB here."""
    flags = f"--rpctargets {hosts[0].address} --device {hosts[0].address} -c 65536 --poolsize 65536 -b 16 {by_hand}"
    free = list_devices(hosts[0].address)[0].free >> 20
    fitted = [estimate_memory(toy, settings_from(flags, "--autofitpadding", free - room)) for room in (0, 56, 200)]
    none, some, all_ = (layers_on(each, hosts)[0] for each in fitted)
    assert 0 == none < some < all_ == LAYERS
    assert (56 - 17) << 20 < on_hosts(fitted[1], hosts, "total")[0] <= 56 << 20
    assert not any(each.problem for each in fitted)


def test_what_is_too_big_for_a_device_is_refused(toy, hosts):
    with pytest.raises(ModelError, match=r"on RPC\d+ .* --contextsize \d+ would fit. Without --gpulayers"):
        info_of(toy, f"--rpc {hosts[0].address} -ngl all -c 16777216 -b 16384 -nofa --rambudget 1000000000")


@pytest.mark.parametrize(
    ("flags", "problem"),
    [("-ts 1 1 1", "has 3 shares"), ("-mg 2", "there are 2 devices"), ("-sm row", "cannot split by rows")],
)
def test_a_placement_that_cannot_be_is_refused(toy, hosts, targets, flags, problem):
    with pytest.raises(RequestError, match=problem):
        info_of(toy, targets, flags, f"--device {hosts[0].address},{hosts[1].address}")


def test_devices_are_listed(hosts, targets):
    lines = run_kcpp("--listdevices", *targets.split(), scripted=False).stdout.splitlines()
    assert [line.split()[:2] for line in lines[:2]] == [[f"RPC{n}", f"{each.address}:"] for n, each in enumerate(hosts)]


def test_a_silent_host_is_probed(toy, hosts):
    with loaded(toy, "--rpc", hosts[0].address):
        probe_hosts_when_silent(hosts[0].address)
        (connection,) = (each for each in psutil.Process().net_connections() if hosts[0].port in each.raddr)
        with socket.socket(fileno=os.dup(connection.fd)) as same:
            assert same.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)


def hang_up(listener):
    listener.accept()[0].close()


def test_an_absent_host_or_another_program_is_named(toy):
    with socket.socket() as other:
        other.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{other.getsockname()[1]}"
        result = run_kcpp(toy, "--port", 0, "--rpcmode", "connect", "--rpctargets", address, scripted=False)
        assert (result.returncode, result.stderr.count("\n")) == (3, 1)
        assert f"the RPC host {address} cannot be reached" in result.stderr
        other.listen()
        threading.Thread(target=hang_up, args=(other,), daemon=True).start()
        with pytest.raises(ModelError, match=f"{address} is no RPC host"):
            info_of(toy, "--rpc", address)


def test_a_host_that_takes_long_is_waited_for(toy):
    with (
        contextlib.closing(Host()) as host,
        contextlib.closing(Server(toy, "--rpc", host.address, "-t", 1, scripted=False)) as server,
    ):
        (process := psutil.Process(host.process.pid)).suspend()
        threading.Timer(9, process.resume).start()
        assert server.generate("Hi", max_length=4, ban_eos_token=True)["completion_tokens"] == 4
        assert "Loading it again" not in server.output()


def test_a_host_that_dies_mid_reply_costs_that_reply(toy):
    with contextlib.ExitStack() as stack:
        host = stack.enter_context(contextlib.closing(Host()))
        server = stack.enter_context(contextlib.closing(Server(toy, "--rpc", host.address, "-t", 1, scripted=False)))
        endless = {"prompt": "Hi", "max_tokens": 1_000_000, "ban_eos_token": True, "stream": True}
        events = events_of(server.post("/v1/completions", endless, stream=True))
        assert next(events)["choices"]
        host.process.kill()
        (error,) = (event["error"] for event in events if "error" in event)
        assert "an RPC host stopped answering" in error["message"]

        wait_until(lambda: "Loading it again" in server.output())
        refusal = server.post("/v1/completions", {"prompt": "Hi"})
        assert (refusal.status_code, f"{host.address} cannot be reached" in refusal.text) == (503, True)
        stack.enter_context(contextlib.closing(Host(host.port)))
        assert server.generate("Hi", max_length=4, ban_eos_token=True)["completion_tokens"] == 4
        server.stop()
