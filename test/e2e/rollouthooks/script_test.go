//go:build e2e && e2efull

package rollouthooks

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// children leave the script's session, lose their parent and ignore SIGTERM.
const children = `
setsid sleep 7001 &
(sh -c 'trap "" TERM; exec sleep 7002' >/dev/null 2>&1 &)
until [ "$(cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' '\n' | grep -c '^700[12]$')" = 2 ]; do sleep 0.1; done
`

func (s *site) survivors() string {
	return strings.TrimSpace(s.sh("w1", `cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' '\n' | grep '^700[0-9]$' | sort | xargs`))
}

func largestScript(s *site) {
	annotate := func(value string) {
		patch := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": {"example.com/large": `+value+`}}}`))
		s.Expect(theLab.Client.Patch(s.ctx, s.Created.Cluster.DeepCopy(), patch)).To(Succeed())
	}
	annotate(strconv.Quote(strings.Repeat("x", job.MaxDataBytes-1000)))
	defer annotate("null")

	// JSON would make six bytes of each of these.
	script := "#!/bin/bash -eu\nsha256sum <$0\necho $UID $INPLACE_NODE\ncp $INPLACE_CLUSTER_FILE /data.json\n#"
	script += strings.Repeat("<", job.MaxScriptBytes-len(script))
	s.Expect(s.succeeds(s.start(inplacev1.Hook{Name: "largest", Script: script}))).To(HaveExactElements(fmt.Sprintf("%x  -", sha256.Sum256([]byte(script))), "0 w1"))
	data := s.sh("w1", "cat /data.json && rm /data.json && test ! -e /injected")
	s.expectIntact(data)
	s.Expect(len(data)).To(BeNumerically(">", job.MaxDataBytes-1000))
}

func noexecMount(s *site) {
	const dir = wire.StateDir + "/scratch"
	s.sh("w1", "mkdir -p "+dir+" && mount -t tmpfs -o noexec none "+dir)
	defer s.sh("w1", "umount "+dir)
	s.Expect(s.succeeds(s.start(inplacev1.Hook{Name: "noexec", Script: "#!/usr/bin/env bash\necho $0"}))).To(HaveExactElements(HavePrefix(dir)))
}

func childrenAreKilled(s *site) {
	hanging := s.start(inplacev1.Hook{Name: "hangs", Timeout: seconds(8), Script: "trap 'echo terminated; exit 0' TERM" + children + "sleep 7003 & wait"})
	s.Eventually(s.survivors).Should(Equal("7001 7002 7003"))
	s.expect(hanging, inplacev1.HookRunFailed, "HookTimedOut", "timeout of 8s", `"terminated"`)
	s.Expect(s.survivors()).To(BeEmpty())

	s.succeeds(s.start(inplacev1.Hook{Name: "leaves", Script: children + "systemd-run --quiet --unit=lasting sleep 7004"}))
	s.Expect(s.survivors()).To(Equal("7004"))
	s.sh("w1", "systemctl stop lasting")
}

func floodIsBounded(s *site) {
	run := s.start(inplacev1.Hook{Name: "floods", Script: `yes | head -c 5000000; head -c 300000000 /dev/zero; printf '\n\033[2Jthe end'; exit 7`})
	s.expect(run, inplacev1.HookRunFailed, "HookFailed", "exit status 7", `" [2Jthe end"`)
	s.Expect(run.Status.Output).To(HaveLen(job.MaxLogLines))
	size := s.sh("w1", "cat "+wire.StateDir+"/jobs/hook-floods-*/* | wc -c")
	s.Expect(strconv.Atoi(strings.TrimSpace(size))).To(BeNumerically("<", 1100<<10))
}

func interruptedScript(s *site) {
	run := s.start(inplacev1.Hook{Name: "interrupted", Script: "echo run >>/runs; sync /runs /\n[ $(wc -l </runs) = 3 ] && exit" + children + "wait"})
	began := func(runs int) {
		s.t.Helper()
		s.Eventually(func() string { return strings.TrimSpace(s.sh("w1", "cat /runs 2>/dev/null | wc -l")) }).Should(Equal(strconv.Itoa(runs)))
		s.Eventually(s.survivors).Should(Equal("7001 7002"))
	}
	began(1)
	s.expect(run, inplacev1.HookRunRunning, "HookRunning")
	s.sh("w1", "systemctl kill --signal=KILL inplace-agent-"+run.Annotations[inplacev1.ExecutionAnnotation])
	began(2)
	s.Expect(s.Reboot(s.ctx, "w1")).To(Succeed())
	s.succeeds(run)
}
