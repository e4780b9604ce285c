-- Restarts leases. ARGV: milliseconds, then for each job: id, version, has status, status.
-- Sent twice, it only restarts them twice.

local ends = stamp(NOW + ARGV[2])
for a = 3, #ARGV, 4 do
  local id, version = ARGV[a], ARGV[a + 1]
  -- Only the version of a running job has this length.
  local job = #version == LEASE_NAME + 2 and take(id, version)
  if job then
    job.at = ends
    put(job)
    if ARGV[a + 2] == '1' then set_status(id, ARGV[a + 3]) end
  else
    refuse((a + 1) / 4, 'stale')
  end
end
commit()
return refused
