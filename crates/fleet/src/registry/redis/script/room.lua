-- How full each server is, and the reservations that count towards it.

local function coming(server)
  return call('ZCARD', key('reserved', server.id)) - call('SCARD', key('returning', server.id))
end

-- What servers are ranked by. The reported load lags joins.
local function occupancy(server)
  return math.max(server.load, call('HLEN', key('live', server.id))) + coming(server)
end

-- The slots that nobody has or is promised. A held one is its user's alone, even before the
-- reported load has it.
local function room(server)
  local slots = call('HLEN', key('live', server.id)) + call('SCARD', key('held', server.id))
  local promised = call('HGET', key('server', server.id), 'promised') or 0
  return server.capacity - math.max(server.load, slots) - coming(server) - promised
end

local function room_for_a_party(server)
  local counts = call('HMGET', key('server', server.id), 'parties', 'max-parties')
  return tonumber(counts[1] or 0) < tonumber(counts[2] or 0) and math.max(room(server), 0) or 0
end

local function in_use(server)
  return occupancy(server) + call('SCARD', key('held', server.id)) > 0
end

-- Keeps a server's rank among those that a newcomer can be sent to, so that assigning one does
-- not have to look at them all.
local function rank(server)
  local taken = occupancy(server)
  local open = taken < server.capacity
    and (server.hosting == 'shared' or (server.hosting == 'any-party' and not in_use(server)))
  for _, map in ipairs(call('SMEMBERS', key('maps', server.id))) do
    local ranking = key('open-' .. server.kind, map)
    if open then
      call('ZADD', ranking, taken, server.id)
    else
      call('ZREM', ranking, server.id)
    end
  end
  for _, map in ipairs(call('HKEYS', key('party-maps', server.id))) do
    call('ZADD', key('open-party', map), 0 - room_for_a_party(server), server.id)
  end
end

-- The servers that have an entity of the user's.
local function servers_of(user)
  local ids = {}
  for _, field in ipairs(call('HKEYS', key('user', user))) do
    ids[#ids + 1] = field:match('^seat:(.*)')
  end
  return sorted(ids)
end

local function unreserve(id, user, joined)
  local name = call('HGET', key('user', user), 'slot-world')
  if name and read_world(id, name) then
    change_world(id, name, function(world)
      world.coming = math.max(world.coming - 1, 0)
      if joined then world.joined, world.failures = world.joined + 1, 0 end
    end)
  end
  call('ZREM', key('reserved', id), user)
  call('SREM', key('returning', id), user)
  call('HDEL', key('user', user), 'slot', 'slot-token', 'slot-world')
end

local function release(user)
  local id = call('HGET', key('user', user), 'slot')
  if not id then return end
  unreserve(id, user)
  local server = read_server(id)
  if server then rank(server) end
end

local function set_party(server, party)
  if server.party then call('SREM', key('party', server.party), server.id) end
  server.party = party
  if party then
    call('HSET', key('server', server.id), 'party', party)
    call('SADD', key('party', party), server.id)
  else
    call('HDEL', key('server', server.id), 'party')
  end
end
