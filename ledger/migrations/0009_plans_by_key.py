"""A journal finds its commands and runs by key, whatever the planner believes of the tenant's size."""

from django.db import migrations

# As a plain comparison, the policy lets a plan made for a small tenant read a large one whole, by an index that begins
# with the tenant. Now it can only filter, so a query that lists these rows must name their tenant to be quick.
POLICY = """
ALTER POLICY tenant ON {table}
USING (coalesce(tenant_id = (SELECT nullif(current_setting('agentgate.tenant', true), '')::bigint), false))
"""

SCOPE = """
-- Enters a tenant's scope until the transaction ends. `hold` is 'none', to read only, or how authority is held:
-- 'exclusive', 'shared', or 'batched', which is shared but then gives up on any lock that it cannot have at once.
CREATE OR REPLACE FUNCTION ledger_enter(tenant bigint, hold text, OUT stamp uuid, OUT entered_at timestamptz)
LANGUAGE plpgsql AS $$
DECLARE unused text := set_config('agentgate.tenant', tenant::text, true);
BEGIN
    IF hold <> 'none' THEN
        -- A frozen process loses its locks before those who wait for them give up.
        unused := set_config('idle_in_transaction_session_timeout', '15s', true)
            || set_config('lock_timeout', '20s', true) || set_config('statement_timeout', '30s', true);
        -- A prepared plan made while a table was small must still find its rows by key.
        unused := set_config('plan_cache_mode', 'force_generic_plan', true) || set_config('jit', 'off', true)
            || set_config('enable_seqscan', 'off', true) || set_config('enable_bitmapscan', 'off', true)
            || set_config('enable_hashjoin', 'off', true) || set_config('enable_mergejoin', 'off', true)
            || set_config('enable_material', 'off', true);
    END IF;
    IF hold = 'exclusive' THEN
        PERFORM pg_advisory_xact_lock(1, tenant::int);
    ELSIF hold <> 'none' THEN
        PERFORM pg_advisory_xact_lock_shared(1, tenant::int);
    END IF;
    IF hold = 'batched' THEN
        unused := set_config('lock_timeout', '10ms', true);
    END IF;
    SELECT authority_stamp INTO stamp FROM ledger_tenant WHERE id = tenant;
    entered_at := clock_timestamp();
END $$;
"""


class Migration(migrations.Migration):
    dependencies = [("ledger", "0008_sealed_routes")]
    operations = [migrations.RunSQL([POLICY.format(table="ledger_command"), POLICY.format(table="ledger_run"), SCOPE])]
