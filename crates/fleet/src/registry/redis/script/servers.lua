-- Game servers, and where their users stand.

local function note_hosted(map)
  local latest = call('ZREVRANGE', key('running-shared', map), 0, 0, 'WITHSCORES')[2]
  if latest then
    call('ZADD', prefix .. 'hosted', latest, map)
  else
    call('ZREM', prefix .. 'hosted', map)
  end
end

local function unlist(server)
  for _, map in ipairs(call('SMEMBERS', key('maps', server.id))) do
    call('ZREM', key('running-' .. server.kind, map), server.id)
    call('ZREM', key('open-' .. server.kind, map), server.id)
    note_hosted(map)
  end
  for _, map in ipairs(call('HKEYS', key('party-maps', server.id))) do
    call('ZREM', key('open-party', map), server.id)
  end
  call('DEL', key('maps', server.id), key('party-maps', server.id))
end

-- `maps` is `shared` names, and then a name and a party size for each map that is started on demand.
local function list(server, maps, shared, deadline)
  for nth = shared + 1, #maps, 2 do
    call('HSET', key('party-maps', server.id), maps[nth], maps[nth + 1])
    call('SADD', prefix .. 'known-instance', maps[nth])
  end
  for nth = 1, shared do
    local map = maps[nth]
    call('SADD', key('maps', server.id), map)
    call('SADD', prefix .. 'known-' .. server.kind, map)
    call('ZADD', key('running-' .. server.kind, map), deadline, server.id)
    note_hosted(map)
  end
  rank(server)
end

local function clear_slots(id)
  for _, users in ipairs({ call('HKEYS', key('live', id)), call('SMEMBERS', key('held', id)) }) do
    for _, user in ipairs(users) do
      call('HDEL', key('user', user), 'seat:' .. id)
    end
  end
  call('DEL', key('live', id), key('held', id), key('returning', id))
end

local function unreserve_before(id, deadline)
  for _, user in ipairs(call('ZRANGEBYSCORE', key('reserved', id), '-inf', deadline - 1)) do
    unreserve(id, user)
  end
end

local function forget_node(id)
  call('DEL', key('evictions', id), key('delivering', id), key('doubted', id))
  call('ZREM', prefix .. 'nodes', id)
end

local function forget_server(server)
  unlist(server)
  clear_slots(server.id)
  drop_claims_in('claims', server.id)
  unreserve_before(server.id, math.huge)
  set_party(server, false)
  forget_worlds(server.id)
  call('DEL', key('server', server.id), key('failed', server.id), key('recalled', server.id))
  forget_node(server.id)
end

-- `why` is 'start' for a new process, which takes its id from any other; 'restore' before its
-- slots are sent again; or 'refresh'.
function ops.register(why, id, identity, address, capacity, load, max_parties, age, shared, ...)
  local old = read_server(id)
  if old and old.identity ~= identity then
    if old.running and why ~= 'start' then return { 'taken' } end
    forget_server(old)
    old = false
  end
  -- Release 0.1.0 forgets a server without these.
  if not old then
    drop_claims_in('claims', id)
    forget_worlds(id)
  end
  if why ~= 'refresh' then
    clear_slots(id)
    unlist_worlds(id)
    -- Claims stand while they are being sent again. The refresh that follows ends the rest.
    call('SUNIONSTORE', key('doubted', id), key('claims', id))
  elseif not old then
    return { 'lost' }
  end
  if why ~= 'restore' then drop_claims_in('doubted', id) end
  if old then unlist(old) end

  local deadline = dated(age) + LIFETIME
  call('ZADD', prefix .. 'nodes', now, id)
  call('HSET', key('server', id), 'address', address, 'identity', identity, 'hosting', 'shared',
    'capacity', capacity, 'load', load, 'until', deadline,
    'back', old and old.running and old.back or now, 'max-parties', max_parties)
  unreserve_before(id, now)
  settle_worlds(id)
  list(read_server(id), { ... }, tonumber(shared), deadline)
  return { is_suspect(id) and 'suspect' or 'ok' }
end

-- A world has begun or changed, or with no `players`, has ended.
function ops.world(id, identity, map, party, size, players)
  local server = own_server(id, identity)
  if not server then return end
  change_world(id, world_name(map, party), function(world)
    world.players = tonumber(players)
    if world.players then world.size = tonumber(size) end
  end)
  call('SADD', prefix .. 'known-instance', map)
  rank(server)
end

function ops.deregister(id, identity)
  local server = own_server(id, identity)
  if server then forget_server(server) end
end

-- Of two connections of one user, the one in the earlier slot is evicted, or else the older.
local function keep_newest(id, user, token, since)
  local fence = tonumber(claim_of(id, user)) or 0
  for _, other in ipairs(servers_of(user)) do
    local other_token = other ~= id and call('HGET', key('live', other), user)
    if other_token then
      local other_fence = tonumber(claim_of(other, user)) or 0
      local is_older = tonumber(call('HGET', key('user', user), 'seat:' .. other)) > since
      if other_fence > fence or (other_fence == fence and is_older) then
        evict(id, user, token)
      else
        evict(other, user, other_token)
      end
    end
  end
end

function ops.presence(id, identity, user, state, token, age)
  local server = own_server(id, identity)
  if not server then return end
  local since, restored = dated(age)
  unseat(id, user)
  if state ~= 'gone' then call('HSET', key('user', user), 'seat:' .. id, since) end
  if state == 'held' then
    call('SADD', key('held', id), user)
    if awaits(id, user) and is_claimed(user) then recall(id, user) end
  elseif state == 'live' then
    call('HSET', key('live', id), user, token)
    local slot = call('HMGET', key('user', user), 'slot', 'slot-token')
    if slot[1] == id and restored and slot[2] ~= token then
      call('SADD', key('returning', id), user)
    elseif slot[1] == id then
      unreserve(id, user, true)
    end
    if not restored then
      present_ticket(user, token, true)
      clear_failures(id)
    end
    keep_newest(id, user, token, since)
  end
  rank(server)
end
