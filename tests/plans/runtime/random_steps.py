"""Steps for the state machine's plans."""


def random_step(random, id, earlier, tools):
    def call():
        amount = random.choice(
            [5, 5.0, 60, 90, 200, "${facts.fee}"] + [f"${{steps.{source}.n}}" for source in earlier[-1:]]
        )
        return {"tool": random.choice(tools), "args": {"amount": amount}}

    def dependency(source):
        return random.choice(
            [
                source,
                source,
                {"step": source, "kind": "control", "when": f"steps.{source}.n > 1"},
                {"step": source, "kind": "control", "optional": True},
                {"step": source, "kind": "approval", "group": "finance"},
                {"step": source, "kind": "resource", "resource": "till"},
            ]
        )

    sources = random.sample(earlier, min(len(earlier), random.choice([0, 0, 1, 2])))
    extras = [
        {"depends_on": [*map(dependency, sources), {"kind": "resource", "resource": "till"}]},
        {"checkpoint": random.choice(["looks_right", {"rules": [{"check": "output.n < 3"}]}])},
        {"on_failure": "retry_or_alternative", "alternative": call()},
        {"on_failure": random.choice(["continue", "continue", "clarify", "abort"])},
        {"compensate": {"tool": "write", "args": {"amount": 1, "of": id}}},
        {"join": random.choice(["any", "settled"])},
        {"assumes": ["stock"]},
    ]
    step = {"id": id, **call(), "depends_on": [dependency(source) for source in sources]}
    step["budget"] = {"max_cost": 1, "timeout": 60, "max_attempts": 2}
    for extra in random.sample(extras, 2):
        step |= extra
    return step
