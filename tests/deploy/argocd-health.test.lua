local check = assert(loadfile("deploy/examples/argocd-health.lua"))

local function expect(wanted, observed, ...)
  obj = { metadata = { generation = 2 } }
  obj.status = observed and { observedGeneration = observed, conditions = { ... } }
  local got = check().status
  assert(got == wanted, "expected " .. wanted .. ", got " .. got)
end

expect("Progressing", nil)
expect("Progressing", 1, { type = "Ready", status = "True" })
expect("Healthy", 2, { type = "Reconciled", status = "True" }, { type = "Ready", status = "True" })
expect("Degraded", 2, { type = "Reconciled", status = "False" }, { type = "Ready", status = "True" })
expect("Progressing", 2, { type = "Ready", status = "False", reason = "Replacing" })
expect("Progressing", 2, { type = "Reconciled", status = "Unknown" }, { type = "Ready", status = "True" })
expect("Degraded", 2, { type = "Ready", status = "False", reason = "Exited" })
expect("Suspended", 2, { type = "Ready", status = "False", reason = "Stopped" })
expect("Healthy", 2, { type = "Healthy", status = "True" })
expect("Progressing", 2, { type = "Healthy", status = "Unknown" })
expect("Degraded", 2, { type = "Healthy", status = "False" })
