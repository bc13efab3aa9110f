-- Choosing a server and reserving a slot on it.

local function offering(id, map, kind)
  local server = read_server(id)
  return server and server.running and server.kind == kind
    and call('SISMEMBER', key('maps', id), map) == 1 and server
end

local function is_live(server, user)
  return call('HEXISTS', key('live', server.id), user) == 1
end

-- A held slot is its user's alone, even before the reported load has it.
local function has_room(server, user)
  local held = key('held', server.id)
  local slots = math.max(server.load, call('HLEN', key('live', server.id)) + call('SCARD', held))
  return is_live(server, user) or call('SISMEMBER', held, user) == 1
    or slots + coming(server) < server.capacity
end

-- The least loaded with room, of those that the user tried longest ago and that are not passed over.
local function least_loaded(user, map, kind, tries)
  local ranking, skipped, best, least_doubt = key('open-' .. kind, map), 0, nil, math.huge
  while least_doubt > 0 do
    local id = call('ZRANGE', ranking, skipped, skipped)[1]
    if not id then break end
    local server = offering(id, map, kind)
    if server then
      -- The ranking is shared with releases that leave held slots and doubts out of it.
      local doubt = 2 * (tries[id] or 0) + (server.passed_over and 1 or 0)
      if doubt < least_doubt and has_room(server, user) then best, least_doubt = server, doubt end
      skipped = skipped + 1
    else
      -- It has fallen silent, and is ranked again if it comes back.
      call('ZREM', ranking, id)
    end
  end
  return best
end

local function shared_server(user, map, tries)
  local holder
  for _, id in ipairs(servers_of(user)) do
    local server = offering(id, map, 'shared')
    if server and is_live(server, user) then return server end
    if server and (not holder or occupancy(server) < occupancy(holder)) then
      holder = server
    end
  end
  return holder or least_loaded(user, map, 'shared', tries), 'full'
end

local function instance(user, map, tries, party)
  for _, id in ipairs(sorted(call('SMEMBERS', key('party', party)))) do
    local server = offering(id, map, 'instance')
    if server and (server.hosting == 'party' or in_use(server)) then
      return has_room(server, user) and server, 'full'
    end
  end
  return least_loaded(user, map, 'instance', tries), 'no-instance'
end

-- Clients take an unknown map as final, so an emptied store first gives servers time to return.
local function why_none(map, kind)
  local young = now - call('GET', prefix .. 'born') < 2 * LIFETIME
  local known = call('SISMEMBER', prefix .. 'known-' .. kind, map) == 1
  return (young or known) and 'not-running' or 'unknown-map'
end

function ops.assign(user, session, map, party, token, hold)
  local current = call('HGET', key('user', user), 'session')
  if session ~= '' and current and current ~= session then return { 'superseded' } end
  release(user)
  if is_full then return { 'unavailable' } end
  local kind = party == '' and 'shared' or 'instance'
  if call('ZCOUNT', key('running-' .. kind, map), now + 1, '+inf') == 0 then
    return { why_none(map, kind) }
  end
  local tickets = read_tickets(user)
  note_failure(user, tickets)
  local choose = party == '' and shared_server or instance
  local server, refusal = choose(user, map, failed_tries(tickets), party)
  if not server then return { refusal } end

  if server.hosting == 'any-party' then set_party(server, party) end
  call('ZADD', key('reserved', server.id), now + hold, user)
  call('HSET', key('user', user), 'slot', server.id, 'slot-token', token)
  issue_ticket(user, tickets, token, server.id, hold)
  postpone_trial(server.id)
  -- Someone who is connected there has a slot already.
  if is_live(server, user) then call('SADD', key('returning', server.id), user) end
  rank(server)
  return { 'ok', server.id, server.address, server.identity }
end
