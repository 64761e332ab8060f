[ "$(wc -l < src/built)" -ge 2 ]
