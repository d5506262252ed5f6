"""The dashboard, the alerts and the autoscaler's metric, against two servers and a Prometheus."""

import json
import re
import urllib.parse
import urllib.request

import pytest
import yaml
from tools import BIN, CHART, DEPLOY, ROOT, Processes, attempt, free_ports, run, wait_for

PANELS = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
RULES = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"][0]["rules"]
CASES = ROOT / "tests/deploy/alerts_test.yaml"
LOAD = (BIN / "reticle", "load", "--size=64", "--update=point", "--duration=1", "--retry-for=0")
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url):
    with DIRECT.open(url, timeout=30) as reply:
        return reply.read().decode()


class Pool:
    def __init__(self, processes, folder):
        flags = ("--listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0", "--backend=cpu")
        limits = ("--max-scene-pixels=10000", "--device-memory=4MiB")
        self.certificate, key = folder / "tls.crt", folder / "tls.key"
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=node -addext"
        files = ("-out", self.certificate, "-keyout", key)
        run("openssl", *request.split(), "subjectAltName=IP:127.0.0.1", *files)
        tls = (f"--tls-cert={self.certificate}", f"--tls-key={key}")
        self.nodes = [processes.reticled(*flags, *limits, *tls)[1] for _ in range(2)]
        self.instances = {node["metrics"] for node in self.nodes}

        # Compose's own file, with the labels that Kubernetes would add.
        config = yaml.safe_load((DEPLOY / "prometheus.yaml").read_text())
        config["global"]["scrape_interval"] = "1s"
        config["rule_files"] = [str(CHART / "files" / name) for name in config["rule_files"]]
        config["scrape_configs"][0]["static_configs"] = [
            {"targets": [instance], "labels": {"namespace": "test", "pod": instance}}
            for instance in self.instances
        ]
        (folder / "prometheus.yaml").write_text(yaml.dump(config))
        self.address = f"127.0.0.1:{free_ports(1)[0]}"
        prometheus = processes.start(
            "prometheus",
            f"--config.file={folder}/prometheus.yaml",
            f"--storage.tsdb.path={folder}/data",
            f"--web.listen-address={self.address}",
        )
        processes.await_ready(prometheus, self.is_scraped)

    def is_scraped(self):
        try:
            return self.having("reticle_info") == self.instances
        except OSError:
            return False

    def having(self, query, label="instance"):
        """The values of `label` for which `query` gives a number."""
        reply = fetch(f"http://{self.address}/api/v1/query?query={urllib.parse.quote(query)}")
        series = json.loads(reply)["data"]["result"]
        return {each["metric"].get(label) for each in series if each["value"][1] != "NaN"}


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    with Processes(folder) as processes:
        pool = Pool(processes, folder)
        for node in pool.nodes:
            target = (f"--target={node['listening']}", f"--ca={pool.certificate}")
            run(*LOAD, *target, "--clients=2")
            # A client would itself refuse a larger set, and the node would count nothing.
            for past_a_limit in ("--scan=conical", "--reticles=256"):
                assert attempt(*LOAD, *target, past_a_limit).returncode != 0
        yield pool


@pytest.mark.parametrize("panel", PANELS, ids=lambda panel: panel["title"])
def test_every_query_has_data_for_each_node(pool, panel):
    for target in panel["targets"]:
        query = re.sub(r"\$job|\$instance", ".+", target["expr"]).replace("$__rate_interval", "5m")
        wait_for(lambda query=query: pool.having(query) == pool.instances, query, seconds=15)


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_every_alert_watches_real_series(pool, rule):
    # Without its threshold, an alert has a value for a healthy node.
    query, removed = re.subn(r"(<|>|==) [\d.]+\s*$|^absent", "", rule["expr"])
    assert removed == 1
    wait_for(lambda: pool.having(query) == pool.instances, query, seconds=15)


def test_the_autoscalers_metric_has_a_value_for_each_pod(pool):
    (rule,) = yaml.safe_load((DEPLOY / "prometheus-adapter.yaml").read_text())["rules"]["custom"]
    assert f"name: {rule['name']['as']}}}" in (CHART / "templates/hpa.yaml").read_text()
    assert pool.having(rule["seriesQuery"], "pod") == pool.instances
    query = rule["metricsQuery"].replace("<<.GroupBy>>", "pod")
    query = query.replace("<<.LabelMatchers>>", 'namespace="test"')
    wait_for(lambda: pool.having(f"{query} > 0 <= 1", "pod") == pool.instances, query, seconds=15)


def test_alerts_fire_when_they_should():
    run("promtool", "test", "rules", CASES)


def test_every_alert_has_a_case_and_advice():
    tests = yaml.safe_load(CASES.read_text())["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"]]
    manual = (ROOT / "docs/operations.md").read_text()
    for rule in RULES:
        assert rule["alert"] in {case["alertname"] for case in cases if case.get("exp_alerts")}
        assert f"`{rule['alert']}`" in manual
