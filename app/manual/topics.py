"""The part of the manual that explains each page of the product."""

# By endpoint, or failing that by blueprint.
TOPICS = {
    "accounts": "security#signing-in",
    "analyses": "analysis",
    "audit": "administration#the-audit-trail",
    "cohorts": "guide#1-upload-and-confirm-the-columns",
    "cohorts.confirm_deletion": "guide#later",
    "cohorts.show_methods": "methods/groups",
    "cohorts.show_settings": "guide#later",
    "corrections": "devices#correct-readings",
    "devices": "devices#the-devices-page",
    "devices.add_device": "devices#register-a-device",
    "devices.move_device": "devices#move-a-device",
    "groups": "guide#5-look-at-the-groups",
    "groups.show_method": "methods/groups",
    "jobs": "administration#the-job-queue",
    "patients": "models#patients",
    "people": "administration#people",
    "predictions": "models#one-patient",
    "predictions.link_columns": "models#a-cohort-or-a-file",
    "predictions.score_cohort": "models#a-cohort-or-a-file",
    "predictions.show_scoring": "models#a-cohort-or-a-file",
    "review": "guide#4-decide-the-rest-one-by-one",
    "review.list_cards": "guide#3-settle-the-causes",
    "review.list_queries": "queries",
    "review.list_signals": "sites",
    "review.show_answers": "queries#apply-the-answers",
    "review.show_card": "guide#3-settle-the-causes",
    "review.show_carry_over": "guide#the-next-export",
    "review.show_exports": "guide#7-sign-off-and-export",
    "review.show_missing": "guide#6-fill-missing-values-if-you-need-to",
    "review.show_overview": "guide#2-read-the-overview",
    "review.show_query": "queries#numbers-states-and-threads",
    "review.show_sheets": "queries#send-sheets",
    "review.show_sign_off": "guide#7-sign-off-and-export",
    "rules": "rules#your-own-rules",
    "studies": "studies",
    "tokens": "api#tokens",
    "training": "models#retraining",
    "training.choose_validation_cohort": "risk-scores#validate-a-score",
    "training.show_card": "models#model-cards",
    "training.validate": "risk-scores#validate-a-score",
}


def topic_of(endpoint: str) -> str:
    """A page's name and an anchor; empty where only the contents will do."""
    return TOPICS.get(endpoint) or TOPICS.get(endpoint.partition(".")[0], "")
