-- The join tokens that each user has been issued lately, oldest first, and what came of them.

local function read_tickets(user)
  local tickets = {}
  for _, ticket in ipairs(cjson.decode(call('GET', key('tickets', user)) or '[]')) do
    if ticket.expires >= now then tickets[#tickets + 1] = ticket end
  end
  return tickets
end

local function write_tickets(user, tickets)
  local last = now
  for _, ticket in ipairs(tickets) do last = math.max(last, ticket.expires) end
  call('SET', key('tickets', user), cjson.encode(tickets), 'PX', last - now + 1)
end

local function issue_ticket(user, tickets, token, id, hold)
  if #tickets >= MAX_TICKETS then table.remove(tickets, 1) end
  tickets[#tickets + 1] = { token = token, server = id, expires = now + hold }
  write_tickets(user, tickets)
end

-- The user has come with `token`, which makes the earlier ones stale. Says whether it is stale itself.
local function present_ticket(user, token, admitted)
  local tickets, at, changed = read_tickets(user), 0, false
  for nth, ticket in ipairs(tickets) do
    if ticket.token == token then at = nth end
  end
  for nth = 1, at do
    local ticket = tickets[nth]
    if nth < at and not ticket.stale then ticket.stale, changed = true, true end
    if admitted and not ticket.settled then ticket.settled, changed = true, true end
  end
  if changed then write_tickets(user, tickets) end
  return at > 0 and tickets[at].stale
end

-- Each server that has not let the user in, with a number that is higher for a later try.
local function failed_tries(tickets)
  local tries = {}
  for nth, ticket in ipairs(tickets) do
    if not ticket.settled then tries[ticket.server] = nth end
  end
  return tries
end

local function is_suspect(id)
  return call('SCARD', key('failed', id)) >= SUSPECT_AFTER
end

local function postpone_trial(id)
  if is_suspect(id) then call('HSET', key('server', id), 'trial', now + TRIAL_INTERVAL) end
end

-- A user who asks again before getting in counts against the server that was tried.
local function note_failure(user, tickets, name)
  local last = tickets[#tickets]
  if not last or last.settled or not read_server(last.server) then return end
  if name and read_world(last.server, name) then
    change_world(last.server, name, function(world) world.failures = world.failures + 1 end)
  end
  if not is_suspect(last.server) then
    call('SADD', key('failed', last.server), user)
    postpone_trial(last.server)
  end
end

local function clear_failures(id)
  if call('DEL', key('failed', id)) == 1 then call('HDEL', key('server', id), 'trial') end
end
