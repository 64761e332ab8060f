# Usage: effect.sh NAME [COMMAND]. A step's work, entered in the trial's log. It is also a fault point of its own.
log=$TORTURE/log
echo "$TORTURE_LIFE begin $1" >> "$log"
eval "$2"
code=$?
if [ "$TORTURE_HALT" = "$1" ] && [ "$(grep -c "^$TORTURE_LIFE begin $1\$" "$log")" = "$TORTURE_NTH" ]; then
    kill -9 "$TORTURE_VICTIM"
    exec sleep 600
fi
echo "$TORTURE_LIFE end $1" >> "$log"
exit $code
