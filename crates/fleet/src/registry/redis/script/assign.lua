-- Choosing a server and reserving a slot on it. Each choice gives a server, or else why not.

local function running(id)
  local server = read_server(id)
  return server and server.running and server
end

local function offering(id, map, kind)
  local server = running(id)
  return server and server.kind == kind and call('SISMEMBER', key('maps', id), map) == 1 and server
end

local function is_live(server, user)
  return call('HEXISTS', key('live', server.id), user) == 1
end

local function has_room(server, user)
  return is_live(server, user) or call('SISMEMBER', key('held', server.id), user) == 1
    or room(server) > 0
end

-- The first server of a ranking that `fits`, of those that the user tried longest ago and that are
-- not passed over. `last` is the highest score worth looking at.
local function first_of(ranking, last, tries, is_there, fits)
  local skipped, best, least_doubt = 0, nil, math.huge
  while least_doubt > 0 do
    local id, score = unpack(call('ZRANGE', ranking, skipped, skipped, 'WITHSCORES'))
    if not id then break end
    local server = is_there(id)
    if not server then
      -- It has fallen silent, and is ranked again if it comes back.
      call('ZREM', ranking, id)
    elseif tonumber(score) > last then
      break
    else
      local doubt = 2 * (tries[id] or 0) + (server.passed_over and 1 or 0)
      if doubt < least_doubt and fits(server) then best, least_doubt = server, doubt end
      skipped = skipped + 1
    end
  end
  return best
end

-- This ranking is shared with releases that leave held and promised slots out of it.
local function least_loaded(user, map, kind, tries)
  return first_of(key('open-' .. kind, map), math.huge, tries,
    function(id) return offering(id, map, kind) end,
    function(server) return has_room(server, user) end)
end

local function is_hosted(map, kind)
  return call('ZCOUNT', key('running-' .. kind, map), now + 1, '+inf') > 0
end

-- Clients take an unknown map as final, so an emptied store first gives servers time to return.
local function why_none(map, kind)
  local young = now - call('GET', prefix .. 'born') < 2 * LIFETIME
  local known = call('SISMEMBER', prefix .. 'known-' .. kind, map) == 1
  return (young or known) and 'not-running' or 'unknown-map'
end

local function shared_server(user, map, tries)
  if not is_hosted(map, 'shared') then return nil, why_none(map, 'shared') end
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

-- A game server of release 0.1.0 is an instance for one party. One may be left during an upgrade.
local function taken_instance(map, party)
  for _, id in ipairs(sorted(call('SMEMBERS', key('party', party)))) do
    local server = offering(id, map, 'instance')
    if server and (server.hosting == 'party' or in_use(server)) then return server end
  end
end

local function party_size(id, map)
  return tonumber(call('HGET', key('party-maps', id), map))
end

-- The running server that has a world, and the world. Two have it only if the party has moved on
-- from one, or one was silent for a while. Also gives when one with players was last heard from.
local function home_of(map, name)
  local home, its_world, best, heard = nil, nil, -1, nil
  for _, id in ipairs(sorted(call('SMEMBERS', key('world', name)))) do
    local server, world = read_server(id), read_world(id, name)
    if server and world and (world.players or party_size(id, map)) then
      local has_players = members(world) > world.coming
      local merit = (has_players and 2 or 0) + (world.latest and 1 or 0)
      if server.running and merit > best then home, its_world, best = server, world, merit end
      if has_players then heard = math.max(heard or 0, call('ZSCORE', prefix .. 'nodes', id) or 0) end
    end
  end
  return home, its_world, heard
end

-- Whether the server is loading a member of this party.
local function is_loading_for(id, name)
  for _, user in ipairs(call('ZRANGE', key('reserved', id), 0, -1)) do
    local fields = call('HMGET', key('user', user), 'slot-world', 'claim:' .. id, 'seat:' .. id)
    if fields[1] == name and fields[2] and not fields[3] then return true end
  end
  return false
end

local function party_server(user, map, tries, party, name)
  local instance = taken_instance(map, party)
  if instance then return has_room(instance, user) and instance, 'full' end
  local home, world, heard = home_of(map, name)
  local fits = home and (promise(world) > 0 or has_room(home, user))
  if home then
    -- Nobody is in, on a first try, or being loaded.
    local is_hopeless = members(world) == world.coming and world.failures > world.coming
      and not is_loading_for(home.id, name)
    if not is_hopeless and (fits or members(world) > 0) then return fits and home, 'full' end
  end

  local ranking = key('open-party', map)
  local function hosting(id) return party_size(id, map) and running(id) end
  local function is_open(server)
    return room_for_a_party(server) >= math.max(party_size(server.id, map), 1)
  end
  -- The party's world may have ended on a server that has yet to tell the user why.
  local roomiest
  for _, id in ipairs(servers_of(user)) do
    local server = not roomiest and awaits(id, user) and hosting(id)
    if server and is_open(server) then roomiest = server end
  end
  roomiest = roomiest or first_of(ranking, -1, tries, hosting, is_open)
  if roomiest then
    -- The party's server may have yet to refill an emptied store, or to come back from an outage.
    local is_early = now - call('GET', prefix .. 'born') < RETURN_TIME
      or (heard and (now - heard < LIFETIME or now - roomiest.back < RETURN_TIME))
    return not is_early and roomiest, 'wait'
  elseif home then
    return fits and home, 'full'
  elseif is_hosted(map, 'instance') or call('EXISTS', ranking) == 1 then
    return least_loaded(user, map, 'instance', tries), 'no-instance'
  end
  return nil, why_none(map, 'instance')
end

local function reserve_in_world(server, user, map, name, hold)
  for _, id in ipairs(call('SMEMBERS', key('world', name))) do
    if id ~= server.id and read_server(id) then
      change_world(id, name, function(world) world.latest = nil end)
    end
  end
  change_world(server.id, name, function(world)
    world.size, world.coming = party_size(server.id, map) or 0, world.coming + 1
    world.tied, world.latest = now + hold, true
  end)
  call('HSET', key('user', user), 'slot-world', name)
end

function ops.assign(user, session, map, party, token, hold)
  local current = call('HGET', key('user', user), 'session')
  if session ~= '' and current and current ~= session then return { 'superseded' } end
  release(user)
  if is_full then return { 'unavailable' } end
  local tickets, name = read_tickets(user), party ~= '' and world_name(map, party)
  note_failure(user, tickets, name)
  local choose = name and party_server or shared_server
  local server, refusal = choose(user, map, failed_tries(tickets), party, name)
  if not server then return { refusal } end

  if server.hosting == 'any-party' then
    set_party(server, party)
  elseif name and server.kind == 'shared' then
    reserve_in_world(server, user, map, name, hold)
  end
  call('ZADD', key('reserved', server.id), now + hold, user)
  call('HSET', key('user', user), 'slot', server.id, 'slot-token', token)
  issue_ticket(user, tickets, token, server.id, hold)
  postpone_trial(server.id)
  -- Someone who is connected there has a slot already.
  if is_live(server, user) then call('SADD', key('returning', server.id), user) end
  rank(server)
  return { 'ok', server.id, server.address, server.identity }
end
