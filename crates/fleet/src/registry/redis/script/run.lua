-- What every node asks at intervals, and the loop over a batch of operations.

-- Orders are kept until the node says that the last reply arrived.
function ops.evictions(node, most, arrived)
  local queue, sent, found = key('evictions', node), key('delivering', node), {}
  if arrived == 'arrived' then call('DEL', sent) end
  for _ = call('LLEN', sent) + 1, tonumber(most) do
    local entry = call('LPOP', queue)
    if not entry then break end
    call('RPUSH', sent, entry)
    call('PEXPIRE', sent, FORGET_AFTER)
  end
  for _, entry in ipairs(call('LRANGE', sent, 0, -1)) do
    -- A later release may send orders that this one does not know.
    local _, order = pcall(cjson.decode, entry)
    if type(order) == 'table' and type(order.user) == 'string' and type(order.token) == 'string' then
      found[#found + 1] = order.user
      found[#found + 1] = order.token
      found[#found + 1] = type(order.slot) == 'string' and order.slot or ''
    end
  end
  return found
end

-- Clears up after one node that died long ago, and lists the shared maps that are hosted.
function ops.survey()
  local dead = call('ZRANGEBYSCORE', prefix .. 'nodes', '-inf', now - FORGET_AFTER, 'LIMIT', 0, 1)[1]
  if dead then
    local server = read_server(dead)
    if server then forget_server(server) end
    close_sessions_in('sessions', dead)
    forget_node(dead)
  end
  return call('ZRANGEBYSCORE', prefix .. 'hosted', now + 1, '+inf')
end

function ops.retire(connection, span)
  call('SET', key('retired', connection), '', 'PX', span)
end

-- After the prefix come the sender's connection, and the time at which it stops waiting.
local clock = call('TIME')
local micros = clock[1] * 1000000 + clock[2]
if micros > tonumber(ARGV[3]) or call('EXISTS', key('retired', ARGV[2])) == 1 then
  return { micros, 0, false }
end

-- Redis checks `maxmemory` only at a script's first write, and lets a deletion pass. So a full one
-- still takes the writes that empty it, and only `assign` is refused. A read-only one fails here.
local probe = redis.pcall('SET', prefix .. 'born', now, 'NX')
is_full = type(probe) == 'table' and probe.err ~= nil
if is_full then
  call('DEL', prefix)
  call('SET', prefix .. 'born', now, 'NX')
end

-- Each operation is its name, a count, and that many arguments.
local replies, at = {}, 4
while at <= #ARGV do
  local last = at + 1 + ARGV[at + 1]
  replies[#replies + 1] = ops[ARGV[at]](unpack(ARGV, at + 2, last)) or {}
  at = last + 1
end
return { micros, is_full and 1 or 0, replies }
