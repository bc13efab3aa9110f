-- What every operation uses. docs/fleet.md specifies the keys.
local call, prefix = redis.call, ARGV[1]
local ops, is_full = {}, false

local function key(kind, name)
  return prefix .. kind .. ':' .. name
end

local function sorted(list)
  table.sort(list)
  return list
end

local function evict(node, user, token, slot)
  local queue = key('evictions', node)
  call('RPUSH', queue, cjson.encode({ user = user, token = token, slot = slot }))
  call('LTRIM', queue, -MAX_EVICTIONS, -1)
  call('PEXPIRE', queue, FORGET_AFTER)
end

local function read_server(id)
  local f = call('HMGET', key('server', id),
    'address', 'identity', 'hosting', 'party', 'capacity', 'load', 'until', 'back', 'trial')
  return f[1] and {
    id = id, address = f[1], identity = f[2], hosting = f[3], party = f[4],
    capacity = tonumber(f[5]), load = tonumber(f[6]), running = tonumber(f[7]) > now,
    back = tonumber(f[8]), passed_over = (tonumber(f[9]) or 0) > now,
    kind = f[3] == 'shared' and 'shared' or 'instance',
  }
end

-- The server, unless another process has taken its id.
local function own_server(id, identity)
  local server = read_server(id)
  return server and server.identity == identity and server
end

local function coming(server)
  return call('ZCARD', key('reserved', server.id)) - call('SCARD', key('returning', server.id))
end

-- What servers are ranked by. The reported load lags joins.
local function occupancy(server)
  return math.max(server.load, call('HLEN', key('live', server.id))) + coming(server)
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
end

-- The servers that have an entity of the user's.
local function servers_of(user)
  local ids = {}
  for _, field in ipairs(call('HKEYS', key('user', user))) do
    ids[#ids + 1] = field:match('^seat:(.*)')
  end
  return sorted(ids)
end

local function unreserve(id, user)
  call('ZREM', key('reserved', id), user)
  call('SREM', key('returning', id), user)
  call('HDEL', key('user', user), 'slot', 'slot-token')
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

-- An operation that is sent again after an outage says how long ago it first happened.
local function dated(age)
  return now - (tonumber(age) or 0), age ~= ''
end
