-- An Argo CD health check for both SlurmController and SlurmControllerHealth.
local status = obj.status or {}
if status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "the controller has not seen this spec yet" }
end

local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local reconciled = conditions.Reconciled
if reconciled and reconciled.status == "False" then
  return { status = "Degraded", message = reconciled.message }
elseif reconciled and reconciled.status == "Unknown" then
  return { status = "Progressing", message = reconciled.message }
end

local main = conditions.Ready or conditions.Healthy or { message = "there is no status yet" }
local health = "Progressing"
if main.status == "True" then
  health = "Healthy"
elseif main.reason == "Stopped" then
  health = "Suspended"
elseif main.reason == "Exited" or (main.type == "Healthy" and main.status == "False") then
  health = "Degraded"
end
return { status = health, message = main.message }
