// Package kubelet has a new kubelet judge a node's settings, beside the one that runs.
package kubelet

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/host"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

const (
	verdictTimeout = time.Minute

	firstMinorWithFailCgroupV1 = 31
)

// A kubelet has no command that only validates. It does validate its flags, gates and configuration before it
// touches anything, so it is given brakes that make it fail right afterwards: see cmd/kubelet/app/server.go. The
// first is a version of TLS that does not exist, with a certificate named so that it makes none. Should that ever
// fail to hold, it refuses to wait for a lock without a file, which is still before it starts anything.
var (
	brakes = []string{
		"--tls-cert-file=/dev/null", "--tls-private-key-file=/dev/null", "--tls-min-version=OnlyChecking",
		"--exit-on-lock-contention", "--lock-file=",
	}
	braked = regexp.MustCompile(`OnlyChecking|no lock file specified`)
)

var (
	// complaints are in the kubelet's text and JSON logs. In 1.34, an unknown gate in a file is a panic.
	complaints   = regexp.MustCompile(`(?m)"command failed"(?: err=|,"err":)("(?:[^"\\]|\\.)*")|^panic: (.*)`)
	rejectedFlag = regexp.MustCompile(`(?:unknown flag: |for "(?:-\w, )?)(--[\w-]+)`)
	rejectedGate = regexp.MustCompile(`unrecognized feature gate: (\w+)|cannot set feature gate (\w+) to`)
)

// Judge is a new kubelet.
type Judge struct {
	Host    host.Host
	Program string
	Minor   uint64
	// Store puts a configuration in a file that nothing else uses.
	Store func(config []byte) (file string, _ error)
}

// Objection is a setting with which a kubelet would not start.
type Objection struct {
	// What names the setting and its file, and Remedy says what to do.
	What, Remedy string
}

// Objections returns all that can be found. A kubelet stops at its first, so it is asked again without each.
func (j Judge) Objections(ctx context.Context, settings Settings) (objections []Objection, _ error) {
	t := &trial{flags: settings.flags(), config: settings.Config, configFile: settings.ConfigFile()}
	if j.Minor >= FirstMinorWithoutRetiredFlag {
		t.flags = slices.DeleteFunc(t.flags, func(f flag) bool { return f.name == RetiredFlag && f.file == node.KubeadmFlagsFile })
	}
	for len(objections) < job.MaxFindings {
		complaint, err := j.ask(ctx, t)
		if complaint == "" {
			return objections, err
		}
		var what string
		var files []string
		if match := rejectedFlag.FindStringSubmatch(complaint); match != nil {
			what, files = "the flag "+normal(match[1]), t.dropFlag(normal(match[1]))
			if !strings.HasPrefix(match[0], "unknown") {
				what = "the value of " + what
			}
		} else if match := rejectedGate.FindStringSubmatch(complaint); match != nil {
			what, files = "the feature gate "+match[1]+match[2], t.dropGate(match[1]+match[2])
		}
		if len(files) == 0 {
			return append(objections, Objection{fmt.Sprintf("the node's settings (%s)", complaint),
				"Correct that in the kubelet's flags, its configuration or ConfigMap kube-system/kubelet-config."}), nil
		}
		remedy := "Remove it there. New nodes must not get it either, but changing a pool's bootstrap configuration makes Cluster API replace its Machines."
		if slices.Contains(files, node.KubeletConfigFile) {
			remedy = "Remove it there, and from ConfigMap kube-system/kubelet-config or the patch that sets it."
		}
		objections = append(objections, Objection{what + " in " + strings.Join(files, " and "), remedy})
	}
	return objections, nil
}

// ask returns "" if the kubelet has nothing to complain of but the brakes.
func (j Judge) ask(ctx context.Context, t *trial) (complaint string, _ error) {
	var args []string
	for _, f := range t.flags {
		args = append(args, f.words...)
	}
	// After this word, the brakes would not count as flags.
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	if t.configFile != "" {
		file, err := j.Store(t.config)
		if err != nil {
			return "", err
		}
		args = append(args, "--config="+file)
	}
	if j.Minor >= firstMinorWithFailCgroupV1 {
		args = append(args, "--fail-cgroupv1=false") // That is a check of its own, and would hide what comes after it.
	}

	ctx, cancel := context.WithTimeout(ctx, verdictTimeout)
	defer cancel()
	var output bytes.Buffer
	err := j.Host.Run(ctx, host.Command{Path: j.Program, Args: append(args, brakes...), Stderr: &output})
	match := complaints.FindStringSubmatch(output.String())
	if match == nil {
		return "", errors.Errorf("%s gave no verdict on the node's settings (%v)", j.Program, err)
	}
	if complaint, err = strconv.Unquote(match[1]); err != nil {
		complaint = match[1] + match[2]
	}
	// What follows is the configuration itself, which may hold secrets.
	if complaint, _, _ = strings.Cut(complaint, ", path: &"); braked.MatchString(complaint) {
		return "", nil
	}
	return complaint, nil
}
