"""What hundreds of rules for one resource cost a review."""
from harness.grapnel import on, patch_of, rule, write_config

from .measure import ONE_LABEL, POD, Work, cpu_in_turns, cpu_one_by_one
from .reviews import ask


def where(name, expression, **spec):
    return rule(name, on("pods"), {"labels": {name: "yes"}}, matchConditions=[{"name": "c", "expression": expression}],
                **spec)


def ignoring_rules(bench):
    """A mutation that ignores failure must be able to undo itself. One rule reads the whole Pod, as some rule of a
    real set does, so that a copy for each would show."""
    def serve(policy):
        idle = [where(f"r{i}", f"object.metadata.namespace == 'n{i}'", failurePolicy=policy) for i in range(500)]
        reads_all = where("reads-all", "object == oldObject")
        label = rule("label", on("pods"), {"labels": {"example.com/team": "platform"}})
        server = bench.serve(write_config(bench.folder / f"{policy}.yaml", [*idle, reads_all, label]))
        assert patch_of(ask(server, "/mutate", POD)) == ONE_LABEL
        return server
    ignoring, failing = cpu_in_turns(bench, *(Work(serve(policy), "/mutate", POD) for policy in ("Ignore", "Fail")))
    bench.report.target("500 rules that do not apply: Ignore over Fail", ignoring / failing, 1.5,
                        f"{ignoring:.0f} µs against {failing:.0f}")


def many_labels(bench):
    def server(count, policy):
        rules = [rule(f"label-{i}", on("pods"), {"labels": {f"label-{i}": "x"}}, failurePolicy=policy)
                 for i in range(count)]
        started = bench.serve(write_config(bench.folder / f"{policy}-{count}.yaml", rules))
        assert len(patch_of(ask(started, "/mutate", POD))) == count
        return started
    for policy in "Fail", "Ignore":
        few, many = cpu_one_by_one(bench, "/mutate", (server(100, policy), POD, 10), (server(1000, policy), POD, 1))
        bench.report.target(f"1,000 {policy} labels against 100: CPU for each", many / few / 10, 1.5,
                            f"{many / 1000:.2f} ms against {few / 1000:.2f}")
