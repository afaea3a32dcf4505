"""`--textfile`, through the real node_exporter, Prometheus and promtool, on loopback."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
import yaml

from tests.support import logs
from tests.support.hosts import Tree
from tests.support.regions import region
from tests.support.run import GIB, MIB, REPOSITORY, assert_refused, cli, need, shell, wait_until

RULES = REPOSITORY / "deploy/alerts.yml"
CONTAINER = 'a"b\\c'


@contextlib.contextmanager
def server(*command):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with subprocess.Popen(
        [*command, f"--web.listen-address={address}"], stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield address
        finally:
            process.kill()


def query(address, expression):
    url = f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}"
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            return [
                (each["metric"], float(each["value"][1]))
                for each in json.load(answer)["data"]["result"]
            ]
    except OSError:
        return []


@pytest.mark.slow
def test_from_the_recorder_to_prometheus(standin):
    need("prometheus", "prometheus-node-exporter", "promtool")
    tree = Tree(hidden=2 * GIB).process(40, "hog", 700 * MIB)
    tree.write(
        "proc/net/sockstat", f"TCP: inuse 1 orphan 0 tw 0 alloc 1 mem {GIB // 4096}\n"
    ).write("proc/pressure/memory", "full avg10=0 avg60=0 avg300=0 total=2500000\n")
    tree.write(f"vgpu/pod1_{CONTAINER}/a.cache", region([(1, 40, 512 * MIB)], limits=(GIB,)))
    Path("kill").write_text(
        "".join(
            f"3,{n},{n},-;{line}\n"
            for n, line in enumerate(logs.report([(40, "hog", 700), *logs.DAEMONS]))
        )
    )
    done = shell(
        """
        mkdir metrics
        $HF collect --root root --vgpu-dir root/vgpu --interval 200ms --duration 5m --textfile metrics/hf.prom -o out.zip &
        await 'grep -qs "holder=.sockets" metrics/hf.prom'
        cat kill >> root/dev/kmsg; echo oom_kill 1 > root/proc/vmstat
        await 'grep -q "^hostforensics_kernel_oom_kills_total 1" metrics/hf.prom'
        cp metrics/hf.prom while-running; kill $!; wait $!
        """,
        env=standin(gpus=1, users="0:40:1024"),
    )
    assert done.returncode == 0, done.stderr
    assert os.listdir("metrics") == ["hf.prom"]
    assert "hostforensics_recorder_running 1" in Path("while-running").read_text()
    text = Path("metrics/hf.prom").read_text()
    subprocess.run(["promtool", "check", "metrics"], input=text.encode(), check=True)
    written = set(re.findall(r"^hostforensics_\w+", text, re.MULTILINE))
    # Growth takes half a minute, so tests/recorder/growth has those.
    written |= {
        f"hostforensics_process_{e}" for e in ("growth_bytes_per_second", "until_full_seconds")
    }
    assert set(re.findall(r"hostforensics_\w+", RULES.read_text())) <= written
    assert [
        name
        for name in written
        if f"`{name.removeprefix('hostforensics_')}`"
        not in (REPOSITORY / "docs/fleet.md").read_text()
    ] == []

    exporter = [
        "prometheus-node-exporter",
        "--collector.disable-defaults",
        "--collector.textfile",
        "--collector.textfile.directory=metrics",
    ]
    with server(*exporter) as target:
        scrape = {"job_name": "node", "static_configs": [{"targets": [target]}]}
        Path("config.yml").write_text(
            json.dumps(
                {
                    "global": {"scrape_interval": "1s"},
                    "rule_files": [str(RULES)],
                    "scrape_configs": [scrape],
                }
            )
        )
        with server(
            "prometheus", "--config.file=config.yml", "--storage.tsdb.path=data"
        ) as address:
            wait_until(lambda: query(address, "hostforensics_memory_size_bytes"))
            expected = {
                "node_textfile_scrape_error": 0,
                "sum(hostforensics_memory_bytes)": 8 * GIB,
                'hostforensics_memory_bytes{bucket="unaccounted"}': 2 * GIB,
                'hostforensics_unaccounted_holder_bytes{holder="sockets"}': GIB,
                'hostforensics_oom_kills_total{cause="process"}': 1,
                "sum(hostforensics_oom_kills_total)": 1,
                "hostforensics_memory_stalled_seconds_total": 2.5,
                "hostforensics_gpu_used_bytes": GIB,
                f"hostforensics_vgpu_used_bytes{{container={json.dumps(CONTAINER)}}}": 512 * MIB,
                "hostforensics_recorder_analysis_failures_total": 0,
                "hostforensics_recorder_running": 0,
            }
            assert {each: [value for _, value in query(address, each)] for each in expected} == {
                each: [value] for each, value in expected.items()
            }


@pytest.mark.slow
def test_each_alert_fires_and_a_healthy_host_has_none():
    need("promtool")
    series = {
        'oom_kills_total{cause="shmem",@}': ("0x30", "0x25 1x5"),
        'memory_bytes{bucket="unaccounted",@}': ("1x30", "40x30"),
        "memory_size_bytes{@}": ("100x30", "100x30"),
        "memory_available_bytes{@}": ("80x30", "10x30"),
        "memory_stalled_seconds_total{@}": ("0+1x30", "0+30x30"),
        "gpu_faults_total{@}": ("3x30", "0x25 1x5"),
        "process_until_full_seconds{@}": ("90000x30", "3600x30"),
        "vgpu_used_bytes{@}": ("5x30", "99x30"),
        "vgpu_limit_bytes{@}": ("100x30", "100x30"),
        "recorder_last_poll_timestamp_seconds{@}": ("0+60x30", "0x30"),
        "recorder_write_failures_total{@}": ("0x30", "0+1x30"),
        "kernel_oom_kills_total{@}": ("0x30", "0x25 1x5", "0x24 1x6"),
    }
    inputs = [
        {"series": "hostforensics_" + name.replace("@", f'instance="{host}"'), "values": values}
        for name, each in series.items()
        for host, values in zip(("well", "ill", "starved"), each, strict=False)
    ]
    alerts = [rule["alert"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]]
    firing = [
        {
            "labels": f'{{alertname="{name}",instance="{"starved" if name == "OomKillNotAnalysed" else "ill"}"}}',
            "value": 1,
        }
        for name in alerts
    ]
    check = {
        "expr": 'count by (alertname, instance) (ALERTS{alertstate="firing"})',
        "eval_time": "30m",
        "exp_samples": firing,
    }
    shutil.copy(RULES, ".")
    Path("test.yml").write_text(
        json.dumps(
            {
                "rule_files": [RULES.name],
                "tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}],
            }
        )
    )
    subprocess.run(["promtool", "test", "rules", "test.yml"], check=True)


@pytest.mark.slow
def test_a_file_that_cannot_be_written():
    assert_refused(cli("collect", "--root", Tree().root, "--textfile", "none/a.prom"), "--textfile")
    done = cli(
        "collect",
        "--root",
        "root",
        "--no-gpu",
        "--textfile",
        "none/a.prom",
        "--",
        "sh",
        "-c",
        "exit 3",
    )
    assert (done.returncode, done.stderr.count("goes on without metrics")) == (3, 1)
