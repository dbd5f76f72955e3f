package job_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
)

// storedJob is format 1 as nodes keep it. Every later release has to read it.
const storedJob = `{"format": 1, "id": "stage-1", "kind": "Stage", "nodeName": "cp1.example.com", "role": "ControlPlane",
	"version": "v1.34.3", "timeoutSeconds": 600, "source": {"url": "https://dl.k8s.io/release"},
	"kubeadm": {"apply": true, "patchesDirectory": "/etc/patches", "skipCoreDNS": true, "skipKubeProxy": true,
		"images": ["registry.example:5000/kube-proxy:v1.34.3_vendor.1"]}}`

func TestStoredJobSurvivesARoundTrip(t *testing.T) {
	g := NewWithT(t)
	j, err := job.Parse([]byte(storedJob))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Marshal(j)).To(MatchJSON(storedJob))
}

func TestBadJobIsRefusedByField(t *testing.T) {
	for _, c := range []struct{ old, new, complaint string }{
		{`"format": 1, "id": "stage-1"`, `"format": 2, "id": {"changed": "type"}`, "format 2 is newer"},
		{`"format": 1,`, ``, "format is not set"},
		{`"format": 1,`, `"format": 1, "rollback": true,`, `unknown field "rollback"`},
		{`]}}`, `]`, "unexpected end"},
		{`stage-1`, `../../etc`, "id "},
		{`stage-1`, `stage-1\n`, "id "},
		{`stage-1`, strings.Repeat("a", 64), "id "},
		{`"Stage"`, `"Reboot"`, "kind "},
		{`cp1.example.com`, `cp1/../secrets`, "nodeName "},
		{`"ControlPlane"`, `"Etcd"`, "role "},
		{`"ControlPlane"`, `"Worker"`, "kubeadm.apply"},
		{`600`, `0`, "timeoutSeconds "},
		{`600`, `9223372036854775807`, "timeoutSeconds "},
		{`"v1.34.3"`, `"stable"`, "version "},
		{`"v1.34.3"`, `" v1.34.3"`, "version "},
		{`"v1.34.3"`, `"v1.34.3/../.."`, "version "},
		{`https://dl.k8s.io/release`, `file:///etc`, "source.url"},
		{`https://dl.k8s.io/release`, `https://:443/release`, "source.url"},
		{`/etc/patches`, `--force`, "kubeadm.patchesDirectory"},
		{`"url":`, `"directory": "/srv", "url":`, "both set"},
		{`"url": "https://dl.k8s.io/release"`, `"directory": "srv"`, "source.directory"},
		{`"url":`, `"proxyURL": "proxy:3128", "url":`, "source.proxyURL"},
		{`"url":`, `"artifactVersion": "../v1", "url":`, "source.artifactVersion"},
		{`"url":`, `"caBundle": "none", "url":`, "source.caBundle"},
		{`"url":`, `"credentials": {"token": "a\nb"}, "url":`, "source.credentials.token"},
		{`"url":`, `"checksums": {"amd64/kubelet": "abc"}, "url":`, "source.checksums"},
		{`"source":`, `"reportedVersion": "eks", "source":`, "reportedVersion"},
		{`registry.example:5000`, `a b`, "kubeadm.images"},
	} {
		t.Run(c.new, func(t *testing.T) {
			_, err := job.Parse([]byte(strings.Replace(storedJob, c.old, c.new, 1)))
			NewWithT(t).Expect(err).To(MatchError(ContainSubstring(c.complaint)))
		})
	}
}

func TestInspectionNeedsNoVersionButMayNotHaveABadOne(t *testing.T) {
	g := NewWithT(t)
	j := job.Job{Format: job.Format, ID: "a", Kind: job.Inspect, NodeName: "w1", Role: job.Worker, TimeoutSeconds: 1}
	g.Expect(j.Validate()).To(Succeed())
	j.Version = "../x"
	g.Expect(j.Validate()).To(MatchError(HavePrefix("version ")))
}

func TestJournalMayHoldUnknownFieldsAndReasons(t *testing.T) {
	g := NewWithT(t)
	journal, err := job.ParseJournal([]byte(`{"format": 1, "jobID": "a", "state": "Failed", "later": 1, "failure": {"reason": "Flooded"}}`))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(journal.Failure.Reason).To(BeEquivalentTo("Flooded"))
}

func TestBadJournalIsRefused(t *testing.T) {
	for text, complaint := range map[string]string{
		``:                                    "unexpected end",
		"\x00\x00":                            "invalid character",
		`{"format": 1, "state": "Runn`:        "unexpected end",
		`{"format": 2, "state": []}`:          "format 2 is newer",
		`{"format": 1, "state": "Paused"}`:    "unknown state",
		`{"format": 1, "state": "Failed"}`:    "no cause",
		`{"format": 1, "state": "Succeeded"}`: "no facts",

		`{"format": 1, "state": "Running", "jobID": "../a"}`:             "which no job can have",
		`{"format": 1, "state": "Running", "jobID": "a", "resumed": -9}`: "-9 interruptions",

		`{"format": 1, "state": "Running", "jobID": "a", "steps": [{"startedAt": "2026-01-10T02:00:00+24:00"}]}`: "impossible time",
	} {
		_, err := job.ParseJournal([]byte(text))
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(complaint)), text)
	}
}

func TestLaterHopsAreValidatedLikeTheFirst(t *testing.T) {
	for want, edit := range map[string]func(*job.Job){
		`later[1]: version "../x"`:         func(j *job.Job) { j.Later[1].Version = "../x" },
		"later[0]: source.artifactVersion": func(j *job.Job) { j.Later[0].ArtifactVersion = "../x" },
		"later[0]: kubeadm.images":         func(j *job.Job) { j.Later[0].Images = []string{"-rf"} },
		"later has 11 hops":                func(j *job.Job) { j.Later = make([]job.Hop, job.MaxLater+1) },
		"are for a Stage job":              func(j *job.Job) { j.Kind, j.Later = job.Upgrade, nil },
	} {
		j := job.Job{
			Format: job.Format, ID: "stage-1", Kind: job.Stage, NodeName: "w1", Role: job.Worker, Version: "v1.33.4", TimeoutSeconds: 1, DryRun: true,
			Source: job.Source{Directory: "/srv"}, Later: []job.Hop{{Version: "v1.34.3"}, {Version: "v1.35.0"}},
		}
		NewWithT(t).Expect(j.Validate()).To(Succeed())
		edit(&j)
		NewWithT(t).Expect(j.Validate()).To(MatchError(ContainSubstring(want)))
	}
}

func TestBadMaintenanceIsRefusedByField(t *testing.T) {
	stored, err := os.ReadFile("testdata/format-1/maintain/job.json")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for _, c := range []struct{ old, new, complaint string }{
		{`"Maintain"`, `"CleanUp"`, "maintenance is for"},
		{`"Maintain"`, `"Upgrade", "keepsVersion": true`, "keepsVersion is for"},
		{`"ControlPlane"`, `"Worker"`, "certificates is set"},
		{`"containerd"`, `"docker"`, "programs[0].name"},
		{`"programs": [`, `"programs": [{"name": "containerd", "version": "1.7.0"}, `, "containerd twice"},
		{`2.1.4`, `2.1.4/../..`, "programs[0].version"},
		{`abab`, ``, "programs[0].checksums"},
		{`linux-image-amd64`, `--purge`, "os.packages"},
		{`IfNeeded`, `Soon`, "os.reboot"},
		{`2592000`, `-1`, "renewBeforeSeconds"},
		{`fd00::1`, `a b`, "the SAN"},
	} {
		_, err := job.Parse([]byte(strings.Replace(string(stored), c.old, c.new, 1)))
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(c.complaint)), c.new)
	}
}
