-- What every node asks at intervals, and the loop over a batch of operations.

function ops.evictions(node, most)
  local queue, found = key('evictions', node), {}
  for _, entry in ipairs(call('LRANGE', queue, 0, most - 1)) do
    -- A later release may send orders that this one does not know.
    local _, order = pcall(cjson.decode, entry)
    if type(order) == 'table' and type(order.user) == 'string' and type(order.token) == 'string' then
      found[#found + 1] = order.user
      found[#found + 1] = order.token
    end
  end
  call('LTRIM', queue, most, -1)
  return found
end

-- Clears up after one node that died long ago, and lists the shared maps that are hosted.
function ops.survey()
  local dead = call('ZRANGEBYSCORE', prefix .. 'nodes', '-inf', now - FORGET_AFTER, 'LIMIT', 0, 1)[1]
  if dead then
    local server = read_server(dead)
    if server then forget_server(server) end
    clear_sessions(dead)
    call('DEL', key('evictions', dead))
    call('ZREM', prefix .. 'nodes', dead)
  end
  return call('ZRANGEBYSCORE', prefix .. 'hosted', now + 1, '+inf')
end

-- Being a write, this also fails an empty batch on a Redis that is read-only or out of memory.
call('SET', prefix .. 'born', now, 'NX')

-- After the prefix, each operation is its name, a count, and that many arguments.
local replies, at = {}, 2
while at <= #ARGV do
  local last = at + 1 + ARGV[at + 1]
  replies[#replies + 1] = ops[ARGV[at]](unpack(ARGV, at + 2, last)) or {}
  at = last + 1
end
return replies
