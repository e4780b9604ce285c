-- Reads the keys in ARGV. Answers as state_scan does.

local entries = {}
for a = 2, #ARGV do collect(entries, ARGV[a]) end
return { NOW, '', entries }
