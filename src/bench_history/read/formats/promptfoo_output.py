"""What promptfoo's output holds, from version 1 to 3."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType, field


class Provider(Struct):
    id: Any = None
    label: Any = None
    config: Any = None


class Prompt(Struct):
    raw: Any = None
    label: Any = None
    display: Any = None


class Assertion(Struct):
    type: Any = None
    value: Any = None
    threshold: Any = None


class TestCase(Struct):
    description: Any = None
    vars: dict[str, Any] | None = None
    assertions: list[Assertion] | None = field(default=None, name="assert")
    metadata: dict[str, Any] | None = None


class Usage(Struct):
    total: Any = None


class Response(Struct, rename="camel"):
    output: Any = None
    error: Any = None
    cached: bool | None = None
    finish_reason: Any = None
    token_usage: Usage | None = None


class Grade(Struct, rename="camel"):
    passed: bool | None = field(default=None, name="pass")
    reason: Any = None
    assertion: Assertion | None = None
    metadata: dict[str, Any] | None = None
    component_results: list["Grade | None"] | None = None

    @property
    def failed_checks(self) -> list["Grade"]:
        return [each for each in self.component_results or () if each and each.passed is False]

    @property
    def is_grader_error(self) -> bool:
        return bool((self.metadata or {}).get("graderError")) or any(
            each.is_grader_error for each in self.failed_checks
        )


class Row(Struct, rename="camel"):
    success: bool
    score: Any = UNSET
    failure_reason: int | None = None
    error: Any = None
    provider: Provider | str | None = None
    prompt: Prompt | None = None
    prompt_id: Any = None
    prompt_idx: int | None = None
    description: Any = None
    vars: dict[str, Any] | None = None
    test_case: TestCase | None = None
    metadata: dict[str, Any] | None = None
    response: Response | None = None
    grading_result: Grade | UnsetType | None = UNSET
    named_scores: dict[str, Any] | None = None
    latency_ms: Any = None
    cost: Any = None


class Stats(Struct):
    successes: int | None = None
    failures: int = 0
    errors: int = 0


class Body(Struct):
    timestamp: Any = None
    prompts: list[Prompt] | None = None
    stats: Stats | None = None


class Config(Struct):
    description: Any = None
    providers: Any = None  # a name, an object, or a list of either


class Runtime(Struct):
    repeat: Any = None


class Output(Struct, rename="camel"):
    eval_id: Any = None
    config: Config | None = None
    runtime_options: Runtime | None = None
    metadata: dict[str, Any] | None = None
