package hook

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/failure"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/tail"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// withoutSystemd runs real processes, but in no scope. That a scope ends all children is tested on real nodes.
type withoutSystemd struct{ host.Host }

func (h withoutSystemd) Run(ctx context.Context, command host.Command) error {
	if command.Path == "systemctl" {
		return nil
	}
	argv := command.Args[slices.Index(command.Args, "--")+1:]
	command.Path, command.Args = argv[0], argv[1:]
	return h.Host.Run(ctx, command)
}

func run(ctx context.Context, dir string, script job.Script, each func(string)) ([]string, error) {
	output := &tail.Writer{Each: each}
	err := Run(ctx, withoutSystemd{host.Local()}, job.Job{ID: "test", Script: &script}, dir, output)
	return output.Lines(), err
}

func TestTheFirstLineChoosesTheInterpreter(t *testing.T) {
	for script, want := range map[string]struct{ output, failure string }{
		"echo out; echo err >/dev/stderr":      {output: "out|err"},
		"#!\necho plain":                       {output: "plain"},
		"#! /bin/cat \nas it is":               {output: "#! /bin/cat|as it is"},
		"#!/usr/bin/env\tsh\necho found":       {output: "found"},
		"#!/bin/sh -e\necho a; false; echo b":  {output: "a", failure: "exit status 1"},
		"test ! -x $0 && echo not executable":  {output: "not executable"},
		"cat; echo no input":                   {output: "no input"},
		"kill -9 $$":                           {failure: "signal: killed"},
		"#!/bin/sh\r\necho written on Windows": {failure: `the node does not have the script's interpreter, "/bin/sh\r"`},
		"#!hook.go\necho not an absolute path": {failure: `the node does not have the script's interpreter, "hook.go"`},
	} {
		g := NewWithT(t)
		output, err := run(t.Context(), t.TempDir(), job.Script{Text: []byte(script)}, nil)
		g.Expect(strings.Join(output, "|")).To(Equal(want.output), script)
		if want.failure == "" {
			g.Expect(err).NotTo(HaveOccurred(), script)
		} else {
			g.Expect(*failure.Of(err)).To(Equal(job.Failure{Reason: job.HookFailed, Message: want.failure}), script)
		}
	}
}

func TestDataStaysText(t *testing.T) {
	const text = "$(echo run) `echo run` '\"; exit 1 #"
	NewWithT(t).Expect(run(t.Context(), t.TempDir(), job.Script{
		Text: []byte(`echo "$INPLACE_POOL"; cat "$INPLACE_CLUSTER_FILE"`), Env: map[string]string{"INPLACE_POOL": text}, Data: []byte(text),
	}, nil)).To(HaveExactElements(text, text))
}

func TestAFloodTakesNoMemory(t *testing.T) {
	g := NewWithT(t)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	output, err := run(t.Context(), t.TempDir(), job.Script{Text: []byte("head -c 100000000 /dev/zero; echo; echo end")}, nil)
	runtime.ReadMemStats(&after)
	g.Expect(output, err).To(HaveExactElements("end"))
	g.Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", 5<<20))
}

func TestAScriptThatHangsIsEnded(t *testing.T) {
	g := NewWithT(t)
	ctx, timeOut := context.WithCancel(t.Context())
	defer timeOut()
	output, err := run(ctx, t.TempDir(), job.Script{Text: []byte("echo $$; exec sleep 60")}, func(string) { timeOut() })
	g.Expect(failure.Of(err).Reason).To(Equal(job.HookTimedOut))
	pid, _ := strconv.Atoi(output[0])
	g.Eventually(func() error { return syscall.Kill(pid, 0) }).WithTimeout(time.Minute).Should(MatchError(syscall.ESRCH))
}

func TestAProcessThatKeepsTheOutputOpenDoesNotHoldUpTheResult(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	output, err := run(t.Context(), dir, job.Script{Text: []byte(`while [ -e "$0" ]; do sleep 0.1; done & echo done`)}, nil)
	g.Expect(output, err).To(HaveExactElements("done"))
	g.Expect(os.Remove(filepath.Join(dir, "script"))).To(Succeed())
}
