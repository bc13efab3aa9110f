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

-- An operation that is sent again after an outage says how long ago it first happened.
local function dated(age)
  return now - (tonumber(age) or 0), age ~= ''
end
