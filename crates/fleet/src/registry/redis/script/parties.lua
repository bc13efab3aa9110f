-- The worlds that servers run for parties, and the room that they are promised.
--
-- A server's totals are kept as its worlds change, so that nothing has to look at them all.

local function world_name(map, party)
  return #map .. ':' .. map .. ':' .. party
end

local function read_world(id, name)
  local text = call('HGET', key('worlds', id), name)
  return text and cjson.decode(text)
end

local function members(world)
  return (world.players or 0) + world.joined + world.coming
end

local function promise(world)
  return members(world) > 0 and math.max(world.size - members(world), 0) or 0
end

local function add_to_totals(id, world, sign)
  if members(world) == 0 then return end
  call('HINCRBY', key('server', id), 'parties', sign)
  if promise(world) > 0 then call('HINCRBY', key('server', id), 'promised', sign * promise(world)) end
end

local function change_world(id, name, change)
  local world = read_world(id, name) or { size = 0, joined = 0, coming = 0, failures = 0 }
  add_to_totals(id, world, -1)
  change(world)
  add_to_totals(id, world, 1)
  if world.joined > 0 or world.tied then
    call('ZADD', key('unsettled', id), world.joined > 0 and 0 or world.tied, name)
  else
    call('ZREM', key('unsettled', id), name)
  end
  if world.players or world.tied or members(world) > 0 then
    call('HSET', key('worlds', id), name, cjson.encode(world))
    call('SADD', key('world', name), id)
  else
    call('HDEL', key('worlds', id), name)
    call('SREM', key('world', name), id)
  end
end

-- The server has listed its worlds, so they count those who have joined.
local function settle_worlds(id)
  for _, name in ipairs(call('ZRANGEBYSCORE', key('unsettled', id), '-inf', now - 1)) do
    change_world(id, name, function(world)
      world.joined = 0
      if world.tied and world.tied < now then world.tied, world.coming = nil, 0 end
    end)
  end
end

local function unlist_worlds(id)
  for _, name in ipairs(call('HKEYS', key('worlds', id))) do
    change_world(id, name, function(world) world.players = nil end)
  end
end

local function forget_worlds(id)
  for _, name in ipairs(call('HKEYS', key('worlds', id))) do call('SREM', key('world', name), id) end
  call('DEL', key('worlds', id), key('unsettled', id))
end
