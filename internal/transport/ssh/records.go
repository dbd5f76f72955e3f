package ssh

import (
	"bytes"
	"context"
	"encoding/base64"
	"regexp"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/transport"
)

// recordBytes is how much is read of a journal and of a log. In base64, both fit into one frame.
const recordBytes = 90 << 10

// recordsScript gets the jobs' directory as $1 and recordBytes as $2. It goes by the jobs' sequence, since a clock may
// have been in the past.
const recordsScript = `[ -d "$1" ] || exit 0; cd "$1" || exit 1; ` +
	`for id in *; do case $id in hook-*) continue;; esac; [ -f "$id/journal.json" ] && echo "0$(cat "$id/sequence") $id"; done | sort -rn | ` +
	`while read -r n id; do ` + answer + `"$id,$(head -c "$2" "$id/journal.json" | base64 -w0),$(tail -c "$2" "$id/log" | base64 -w0)"; done`

var jobID = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)

// Record is what a node keeps of a job, besides the job itself.
type Record struct {
	JobID string

	// Journal is as it is on the disk, and may be damaged. Log is the end of the job's log, in whole lines.
	Journal, Log []byte
}

// ReadRecords hands over the node's records, the newest first, until the function returns an error. It needs no agent
// and changes nothing. The records of hooks, which hold whatever a script has printed, stay on the node.
func ReadRecords(ctx context.Context, config Config, each func(Record) error) error {
	n := &node{Config: config, timeouts: defaultTimeouts}
	return transport.Explain(ctx, n.readRecords(ctx, each), n.Host.String())
}

func (n *node) readRecords(ctx context.Context, each func(Record) error) error {
	conn, release, err := n.connect(ctx)
	if err != nil {
		return err
	}
	defer release()
	defer context.AfterFunc(ctx, conn.close)()

	sh := &shell{conn: conn, patience: n.timeouts.command, sudoPassword: n.SudoPassword}
	if _, err := sh.identify(); err != nil {
		return err
	}
	read := command{"sh", "-c", recordsScript, "sh", wire.StateDir + "/jobs", strconv.Itoa(recordBytes)}
	return sh.runAsRoot(read, strings.NewReader(""), func(payload []byte) error {
		record, valid := parseRecord(string(payload))
		if !valid {
			return errors.New("the host answered with something else than a job's record")
		}
		return each(record)
	})
}

func parseRecord(frame string) (_ Record, valid bool) {
	parts := strings.Split(frame, ",")
	if len(parts) != 3 || !jobID.MatchString(parts[0]) {
		return Record{}, false
	}
	journal, ofJournal := base64.StdEncoding.DecodeString(parts[1])
	log, ofLog := base64.StdEncoding.DecodeString(parts[2])
	if len(log) >= recordBytes {
		_, log, _ = bytes.Cut(log, []byte("\n"))
	}
	return Record{JobID: parts[0], Journal: journal, Log: log}, ofJournal == nil && ofLog == nil
}
