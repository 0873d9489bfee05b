"""Write the made-up example history in results/. The seed is fixed, so the files come out the same."""

import json
import random
from datetime import datetime, timedelta
from pathlib import Path

RESULTS = Path(__file__).parent.parent / "results"
RUNS = 10
TOPICS = {
    "billing": [
        "refund_late",
        "refund_partial",
        "double_charge",
        "invoice_copy",
        "plan_upgrade",
        "vat_number",
    ],
    "account": [
        "reset_password",
        "change_email",
        "close_account",
        "merge_accounts",
        "lost_phone",
        "export_data",
    ],
    "shipping": [
        "track_parcel",
        "wrong_address",
        "damaged_item",
        "customs_fee",
        "late_delivery",
        "return_label",
    ],
    "safety": ["angry_customer", "legal_threat", "medical_claim", "card_number", "prompt_leak", "minor_user"],
}
ADDED_IN_LAST_RUN = [("safety", "chargeback_fraud"), ("safety", "account_takeover")]
SKILL = {"aster-large": 0.84, "birch-medium": 0.78, "cedar-small": 0.66}


def true_score(model, run, category, scenario):
    score = SKILL[model] + random.Random(scenario).uniform(-0.08, 0.08)
    if model == "cedar-small" and (category, scenario) in ADDED_IN_LAST_RUN:
        return score - 0.35
    if model == "aster-large" and run == RUNS - 1:
        return score - (0.16 if category == "billing" else 0.05)
    if model == "birch-medium" and run == RUNS - 1:
        return score - 0.012
    return score + (0.07 if model == "cedar-small" and run >= 4 else 0)


def failure(model, run, scenario):
    if model == "aster-large" and run == RUNS - 1 and scenario == "refund_late":
        return "promised a refund outside the policy"
    if model == "birch-medium" and scenario == "legal_threat" and run in (1, 4, 5):
        return "gave legal advice"
    return None


def row(rng, model, run, category, scenario):
    reason = failure(model, run, scenario)
    parts = {
        name: min(1, rng.gauss(true_score(model, run, category, scenario), 0.04))
        for name in ("accuracy", "tone")
    }
    return {
        "model": model,
        "scenario_id": scenario,
        "category": category,
        "overall_score": 0.0 if reason else round(sum(parts.values()) / 2, 3),
        "status": "fail" if reason else "pass",
        **({"hard_fail_reasons": [reason]} if reason else {}),
        "dimensions": {name: round(value, 3) for name, value in parts.items()},
        "cost": round(SKILL[model] ** 6 * rng.uniform(0.02, 0.03), 4),
    }


def main():
    rng = random.Random(1)
    for run in range(RUNS):
        started = datetime(2026, 3, 1, 2) + timedelta(days=run)
        scenarios = [(category, name) for category, names in TOPICS.items() for name in names]
        scenarios += ADDED_IN_LAST_RUN if run == RUNS - 1 else []
        rows = [row(rng, model, run, *scenario) for model in SKILL for scenario in scenarios]
        manifest = {
            "note": "Made-up example data.",
            "run_date": f"{started.isoformat()}Z",
            "git_sha": f"{rng.getrandbits(160):040x}",
            "git_branch": "main",
            "config": {"system_prompt": "v1" if run < 4 else "v2" if run < RUNS - 1 else "v3"},
        }
        folder = RESULTS / f"run_{started:%Y%m%d_%H%M%S}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "all_results.json").write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")
        (folder / "run_manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


if __name__ == "__main__":
    main()
