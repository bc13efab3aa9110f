-- Which server may load and save each user. A claim outlasts the entity, until its save is done.

local function claim_of(id, user)
  return call('HGET', key('user', user), 'claim:' .. id)
end

local function set_claim(id, user, fence)
  call('HSET', key('user', user), 'claim:' .. id, fence)
  call('SADD', key('claims', id), user)
  call('SREM', key('doubted', id), user)
end

local function drop_claim(id, user)
  call('HDEL', key('user', user), 'claim:' .. id)
  call('SREM', key('claims', id), user)
  call('SREM', key('recalled', id), user)
end

local function drop_claims_in(set, id)
  for _, user in ipairs(call('SMEMBERS', key(set, id))) do drop_claim(id, user) end
  call('DEL', key(set, id))
end

local function unseat(id, user)
  call('HDEL', key('live', id), user)
  call('SREM', key('held', id), user)
  call('SREM', key('returning', id), user)
  call('SREM', key('recalled', id), user)
  call('HDEL', key('user', user), 'seat:' .. id)
end

-- Tells a server once to end and save the user's slot. A release that makes no claims can only be
-- told to end a connection. One that has no claim may be waiting to tell of a kick.
local function recall(id, user)
  if call('SADD', key('recalled', id), user) == 0 then return end
  local fence, token = claim_of(id, user), call('HGET', key('live', id), user)
  if token and not fence then return evict(id, user, token) end
  evict(id, user, '', fence or '0')
end

-- Whether a server has asked for a user who has no slot there, to tell it of a kick.
local function awaits(id, user)
  return call('SISMEMBER', key('held', id), user) == 1 and not claim_of(id, user)
end

local function is_claimed(user)
  for _, field in ipairs(call('HKEYS', key('user', user))) do
    if field:match('^claim:') then return true end
  end
end

-- The other servers that have the user's entity or have yet to save it.
local function holders_besides(id, user)
  local found, holders = { [id] = true }, {}
  for _, field in ipairs(sorted(call('HKEYS', key('user', user)))) do
    local claimant = field:match('^claim:(.*)')
    local other = claimant or field:match('^seat:(.*)')
    local server = other and not found[other] and read_server(other)
    if server and (server.back or not claimant) then
      found[other], holders[#holders + 1] = true, server
    elseif claimant and not found[other] then
      -- A release that makes no claims has forgotten that server, or has taken its id.
      drop_claim(other, user)
    end
  end
  return holders
end

-- Numbers stay text, since Lua's own are exact only up to 2^53.
local function raise_fence(least)
  local fence = call('GET', prefix .. 'fence') or '0'
  if #fence > #least or (#fence == #least and fence >= least) then return fence end
  call('SET', prefix .. 'fence', least)
  return least
end

function ops.raise_fence(least)
  raise_fence(least)
end

-- Whether the user was sent to this server with a party that has since been sent elsewhere.
local function is_left_behind(id, user)
  local slot, name = unpack(call('HMGET', key('user', user), 'slot', 'slot-world'))
  local world = slot == id and name and read_world(id, name)
  return world and not world.latest
end

function ops.claim(id, identity, user, token, least)
  local server = read_server(id)
  if server and server.identity ~= identity then return { 'unavailable' } end
  local fence = server and claim_of(id, user)
  if fence then return { 'ok', fence } end
  if present_ticket(user, token) then return { 'superseded' } end
  -- Its next try leads to the others.
  if is_left_behind(id, user) then return { 'unavailable' } end
  if not server or not server.running then return { 'wait' } end

  -- The holder may be one that has yet to refill an emptied store.
  local must_wait = now - call('GET', prefix .. 'born') < RETURN_TIME
  for _, holder in ipairs(holders_besides(id, user)) do
    recall(holder.id, user)
    -- `nodes` also counts one that is sending its entries again. And after an outage that cut
    -- this server off, the holder gets time to come back too.
    local heard = call('ZSCORE', prefix .. 'nodes', holder.id) or 0
    if now - heard < LIFETIME or now - server.back < RETURN_TIME then
      must_wait = true
    else
      unseat(holder.id, user)
      drop_claim(holder.id, user)
    end
  end
  if must_wait then return { 'wait' } end
  call('INCR', prefix .. 'fence')
  fence = raise_fence(least)
  set_claim(id, user, fence)
  return { 'ok', fence }
end

-- A claim that was granted before an outage. Of two, the one with the lower number has to end.
function ops.restore_claim(id, identity, user, fence)
  if not own_server(id, identity) then return end
  set_claim(id, user, fence)
  for _, holder in ipairs(holders_besides(id, user)) do
    local other = tonumber(claim_of(holder.id, user))
    if other then recall(other > tonumber(fence) and id or holder.id, user) end
  end
end

function ops.release(id, identity, user)
  if own_server(id, identity) then drop_claim(id, user) end
end
