def variables(issuer="https://id.example.com"):
    """An environment that turns single sign-on on."""
    return {
        "PLANGATE_OIDC_ISSUER": issuer,
        "PLANGATE_OIDC_CLIENT_ID": "plangate",
        "PLANGATE_OIDC_CLIENT_SECRET": "$a-secret",
        "PLANGATE_OIDC_ROLES": "owners=admin, approvers=reviewer, staff=viewer",
        "PLANGATE_OIDC_GROUPS": "money=finance",
    }
