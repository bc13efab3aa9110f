-- Every deadline is in milliseconds on Redis's own clock, so the nodes' clocks need not agree.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
