"""Containers' limits, GPUs that cannot be used, and what is sent to Slurm. The files and programs are stand-ins."""

import os
from pathlib import Path

import pytest
import torch
from helpers.processes import retune, sweep_file

from retune import machine
from retune.compute.device import choose
from retune.errors import ConfigError
from retune.sweeps import slurm
from retune.sweeps.plan import plan

GB = 10**9
VERSION_2 = {
    "job/cpu.max": "150000 100000",
    "job/step/cpu.max": "max 100000",
    "job/memory.max": 3 * GB,
    "job/memory.current": 2 * GB,
    "job/memory.stat": f"inactive_file {GB // 2}",
}
VERSION_1 = {
    "cpu/cpu.cfs_quota_us": 100_000,
    "cpu/cpu.cfs_period_us": 100_000,
    "cpu/job/cpu.cfs_quota_us": -1,
    "cpu/job/cpu.cfs_period_us": 1,
    "memory/memory.limit_in_bytes": 3 * GB,
    "memory/memory.usage_in_bytes": 2 * GB,
    "memory/memory.stat": f"total_inactive_file {GB // 2}",
}


@pytest.mark.parametrize(
    ("membership", "files"), [("0::/job/step", VERSION_2), ("4:cpu,cpuacct:/job\n3:memory:/job", VERSION_1)]
)
def test_a_containers_limits_bind(tmp_path, monkeypatch, membership, files):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "membership")
    assert (machine.cores(), machine.free_memory()) == (1, 3 * GB // 2)


@pytest.fixture
def program(tmp_path, monkeypatch):
    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    yield install
    machine._cards.cache_clear()
    machine.gpus.cache_clear()


@pytest.mark.parametrize(
    ("card", "build"), [("H100, 9.0, 580.65", "cu130"), ("H100, 9.0, 550.54", "cu126"), ("V100, 7.0, 580.65", "cu126")]
)
def test_a_gpu_that_torch_does_not_see_is_an_error_that_names_the_build(program, monkeypatch, card, build):
    program("nvidia-smi", f"echo '{card}'")
    machine._cards.cache_clear()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ConfigError, match=f"(?s)cannot use the {card[:4]}.*whl/{build}"):
        choose("auto")
    assert choose("cpu").type == "cpu"


def pretend(monkeypatch, built_for, capability):
    answers = {"is_available": True, "device_count": 1, "get_device_name": "card"}
    for name, answer in (answers | {"get_arch_list": built_for, "get_device_capability": capability}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)


@pytest.mark.parametrize(("capability", "build"), [((6, 0), "cu126"), ((12, 0), "cu130")])
def test_a_gpu_that_is_too_old_or_too_new_for_the_build(monkeypatch, capability, build):
    pretend(monkeypatch, ["sm_75", "sm_90a"], capability)
    with pytest.raises(ConfigError, match=rf"(?s)capability {capability[0]}\.0.*whl/{build}"):
        choose("auto")


@pytest.mark.parametrize(("built_for", "capability"), [(["sm_80"], (8, 9)), (["sm_90", "compute_90"], (12, 0))])
def test_a_later_card_that_the_build_serves(monkeypatch, built_for, capability):
    pretend(monkeypatch, built_for, capability)
    assert machine.check_cuda() is None


def test_a_blackwell_card_on_an_old_driver_is_sent_to_no_build_without_its_kernels(program):
    program("nvidia-smi", "echo 'RTX 5090, 12.0, 570.86'")
    machine._cards.cache_clear()
    with pytest.raises(ConfigError, match=r"(?s)needs driver 580.*whl/cu130"):
        machine.check_cuda()


def test_a_sweep_asks_torch_about_an_amd_card_too(program, tmp_path, monkeypatch):
    program("python-with-rocm", "echo 64000000000 Instinct MI250")
    monkeypatch.setattr("sys.executable", str(tmp_path / "python-with-rocm"))
    monkeypatch.setattr(machine, "DRIVERS", [tmp_path])
    machine.gpus.cache_clear()
    assert machine.gpus() == [("Instinct MI250", 64 * GB)]
    pretend(monkeypatch, ["gfx90a"], (9, 0))
    monkeypatch.setattr(torch.version, "hip", "7.0")
    assert machine.check_cuda() is None


def test_a_sweep_stops_at_a_gpu_that_it_cannot_use_unless_that_is_hidden(program, tmp_path):
    program("nvidia-smi", "echo 'H100, 9.0, 550.54'")
    command = (
        "sweep",
        sweep_file(tmp_path / "sweep.yaml", {"seed": [0]}, device="auto"),
        "--dry-run",
        "--runs",
        tmp_path,
    )
    assert "cu126" in retune(*command, env=os.environ | {"CUDA_VISIBLE_DEVICES": "99"}).stderr  # torch then sees none
    assert "on CPU" in retune(*command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}).stdout


def test_a_job_trains_on_gpus_exactly_if_it_was_given_some(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(machine, "gpus", list)
    with pytest.raises(ConfigError, match="given 1 GPUs"):
        slurm.work(Path("absent.json"), 1, gpus=1)
    with pytest.raises(Exception, match=r"absent\.json"):
        slurm.work(Path("absent.json"), 1, gpus=0)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == ""


def test_the_cluster_file_adds_any_option_and_leaves_out_ours(program, tmp_path, monkeypatch):
    program("sbatch", f'cat "$1" > {tmp_path}/script; env > {tmp_path}/environment; echo Submitted batch job 7')
    program("srun", "")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1")
    monkeypatch.setenv("SLURM_CONF", "/site/slurm.conf")
    cluster = "gpus: 2\ngpu_type: a100\nqos: long\n"
    cluster += "sbatch:\n  mem: off\n  --mail-type: END\n  exclusive: true\n  constraint: a|b\n"
    (tmp_path / "cluster.yaml").write_text(cluster)
    study = plan(sweep_file(tmp_path / "sweep.yaml", {"seed": [0, 1, 2]}), tmp_path / "runs")
    slurm.submit(study, slurm.SlurmSettings.read(tmp_path / "cluster.yaml", {}))
    options = {line.removeprefix("#SBATCH ") for line in (tmp_path / "script").read_text().splitlines()}
    assert {
        "--gres=gpu:a100:2",
        "--qos=long",
        "--mail-type=END",
        "--exclusive",
        "--constraint='a|b'",
        "--time=240",
    } <= options
    assert not [option for option in options if option.startswith(("--mem", "--wckey"))]
    assert [line for line in (tmp_path / "environment").read_text().splitlines() if line.startswith("SLURM_")] == [
        "SLURM_CONF=/site/slurm.conf"
    ]
    assert os.environ["SLURM_MEM_PER_NODE"] == "1"
