-- Gateways, and their users' logins.

local function end_session(gateway, user)
  call('SREM', key('sessions', gateway), user)
  call('HDEL', key('user', user), 'gateway', 'session', 'opened')
end

local function close_sessions_in(set, gateway)
  for _, user in ipairs(call('SMEMBERS', key(set, gateway))) do
    if call('HGET', key('user', user), 'gateway') == gateway then
      end_session(gateway, user)
      release(user)
    end
  end
  call('DEL', key(set, gateway))
end

-- Announces a gateway, whose sessions follow. Its next heartbeat closes those that did not.
function ops.register_gateway(gateway)
  call('SUNIONSTORE', key('doubted', gateway), key('sessions', gateway))
  call('ZADD', prefix .. 'nodes', now, gateway)
end

function ops.heartbeat(gateway)
  if not call('ZSCORE', prefix .. 'nodes', gateway) then return { 'lost' } end
  close_sessions_in('doubted', gateway)
  call('ZADD', prefix .. 'nodes', now, gateway)
end

local function evict_from_play(user)
  for _, id in ipairs(servers_of(user)) do
    local token = call('HGET', key('live', id), user)
    if token then evict(id, user, token) end
  end
  local slot = call('HMGET', key('user', user), 'slot', 'slot-token')
  if slot[1] then evict(slot[1], user, slot[2]) end
  release(user)
end

function ops.open(gateway, user, session, age)
  local opened, restored = dated(age)
  local old = call('HMGET', key('user', user), 'gateway', 'session', 'opened')
  call('SREM', key('doubted', gateway), user)
  if old[2] == session then return end
  if old[2] and restored and tonumber(old[3]) > opened then
    return evict(gateway, user, session)
  elseif old[2] then
    evict(old[1], user, old[2])
    end_session(old[1], user)
    -- The game connection may belong to a restored session itself.
    if not restored then evict_from_play(user) end
  end
  call('HSET', key('user', user), 'gateway', gateway, 'session', session, 'opened', opened)
  call('SADD', key('sessions', gateway), user)
end

function ops.close(gateway, user, session)
  if call('HGET', key('user', user), 'session') ~= session then return end
  end_session(gateway, user)
  release(user)
end
