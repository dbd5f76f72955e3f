package job

import (
	"bytes"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/util/version"
)

// maxTimeoutSeconds is a week: beyond any real job, and far from overflowing a time.Duration.
const maxTimeoutSeconds = 7 * 24 * 60 * 60

var (
	idPattern       = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)
	nodeNamePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,252}$`)
	imagePattern    = regexp.MustCompile(`^[A-Za-z0-9\[][A-Za-z0-9._:/@\[\]-]{0,511}$`)
)

// Parse reads and validates a Job. It refuses fields that it does not know, because ignoring an instruction
// is not a safe way to carry it out.
func Parse(data []byte) (Job, error) {
	if err := checkFormat(data); err != nil {
		return Job{}, unreadable("job", err)
	}
	var j Job
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&j); err != nil {
		return Job{}, unreadable("job", err)
	}
	if err := j.Validate(); err != nil {
		return Job{}, err
	}
	return j, nil
}

// ParseJournal reads a Journal. It ignores fields that it does not know, so that agents may report more
// without a new Format.
func ParseJournal(data []byte) (Journal, error) {
	if err := checkFormat(data); err != nil {
		return Journal{}, unreadable("journal", err)
	}
	var j Journal
	if err := json.Unmarshal(data, &j); err != nil {
		return Journal{}, unreadable("journal", err)
	}
	switch {
	case j.State != Running && j.State != Succeeded && j.State != Failed:
		return Journal{}, errors.Errorf("the journal has the unknown state %q", j.State)
	case j.State == Failed && j.Failure == nil:
		return Journal{}, errors.New("the journal of a failed job gives no cause")
	case j.State == Succeeded && j.Facts == nil:
		return Journal{}, errors.New("the journal of a successful job reports no facts")
	case j.State == Running && !idPattern.MatchString(j.JobID):
		// Only a job that was turned away may have any ID. A running one's names the directory of its journal.
		return Journal{}, errors.Errorf("the journal of a running job has the jobID %q, which no job can have", j.JobID)
	case j.Resumed < 0:
		return Journal{}, errors.Errorf("the journal counts %d interruptions", j.Resumed)
	}
	// Go reads time zones that it refuses to write, and a job that cannot save its journal can never end.
	if _, err := json.Marshal(j.Steps); err != nil {
		return Journal{}, errors.Wrap(err, "the journal has an impossible time")
	}
	return j, nil
}

// unreadable is fit for a console, though a decoder's error may quote a damaged file as it is.
func unreadable(what string, cause error) error {
	if text := cause.Error(); strings.ContainsFunc(text, unicode.IsControl) {
		return errors.Errorf("cannot read the %s: %q", what, text)
	}
	return errors.Wrap(cause, "cannot read the "+what)
}

// checkFormat looks at the format alone, since every other field of a newer one may have changed its type.
func checkFormat(data []byte) error {
	var header struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return err
	}
	return validateFormat(header.Format)
}

func validateFormat(format int) error {
	switch {
	case format < 1:
		return errors.New("format is not set")
	case format > Format:
		return errors.Errorf("format %d is newer than format %d, the newest that this release reads", format, Format)
	}
	return nil
}

// Validate reports the first field that is missing or malformed. The ID and the versions of a valid Job are safe
// to use as path elements.
func (j Job) Validate() error {
	if err := validateFormat(j.Format); err != nil {
		return err
	}
	switch {
	case !idPattern.MatchString(j.ID):
		return errors.Errorf("id %q is not 1 to 63 lower-case letters, digits and dashes", j.ID)
	case !slices.Contains([]Kind{Inspect, Stage, Upgrade, Maintain, Rollback, CleanUp, Hook}, j.Kind):
		return errors.Errorf("kind %q is not %s, %s, %s, %s, %s, %s or %s", j.Kind, Inspect, Stage, Upgrade, Maintain, Rollback, CleanUp, Hook)
	case !nodeNamePattern.MatchString(j.NodeName):
		return errors.Errorf("nodeName %q is not the name of a Node", j.NodeName)
	case j.Role != ControlPlane && j.Role != Worker:
		return errors.Errorf("role %q is not %s or %s", j.Role, ControlPlane, Worker)
	case j.TimeoutSeconds < 1 || j.TimeoutSeconds > maxTimeoutSeconds:
		return errors.Errorf("timeoutSeconds %d is not between 1 and %d", j.TimeoutSeconds, maxTimeoutSeconds)
	case (j.Kind != Inspect || j.Version != "") && !isFullVersion(j.Version):
		return errors.Errorf("version %q is not a full Kubernetes version such as v1.34.3", j.Version)
	case j.ReportedVersion != "" && !isFullVersion(j.ReportedVersion):
		return errors.Errorf("reportedVersion %q is not a full Kubernetes version such as v1.34.3", j.ReportedVersion)
	case j.Source.ArtifactVersion != "" && !artifactVersionPattern.MatchString(j.Source.ArtifactVersion):
		return errors.Errorf("source.artifactVersion %q is not the name of a directory such as v1.34.3", j.Source.ArtifactVersion)
	case !slices.Contains([]Method{"", Stock, OneRestart}, j.Method):
		return errors.Errorf("method %q is not %s or %s", j.Method, Stock, OneRestart)
	case j.Kind != Stage && (j.DryRun || len(j.Later) > 0):
		return errors.Errorf("dryRun and later are for a %s job, and kind is %s", Stage, j.Kind)
	case j.KeepsVersion && j.Kind != Stage && j.Kind != Rollback:
		return errors.Errorf("keepsVersion is for a %s or a %s job, and kind is %s", Stage, Rollback, j.Kind)
	case !j.Maintenance.isZero() && !slices.Contains([]Kind{Stage, Upgrade, Maintain}, j.Kind):
		return errors.Errorf("maintenance is for a %s, %s or %s job, and kind is %s", Stage, Upgrade, Maintain, j.Kind)
	case len(j.Later) > MaxLater:
		return errors.Errorf("later has %d hops, which is more than %d", len(j.Later), MaxLater)
	case (j.Kind == Hook) != (j.Script != nil):
		return errors.Errorf("script is for a %s job and required there, and kind is %s", Hook, j.Kind)
	case j.Kind == Hook:
		return j.Script.validate()
	case j.Kind == Inspect:
		return nil
	}

	if j.Kind == Stage {
		if err := j.Source.validate(); err != nil {
			return err
		}
	}
	if err := j.Maintenance.validate(j.Role); err != nil {
		return errors.Wrap(err, "maintenance")
	}
	for i, hop := range j.Later {
		if v := hop.ContainerdVersion; v != "" && !programVersionPattern.MatchString(v) {
			return errors.Errorf("later[%d]: containerdVersion %q is not a version such as 2.1.4", i, v)
		}
		if err := j.At(hop).Validate(); err != nil {
			return errors.Wrapf(err, "later[%d]", i)
		}
	}
	return j.Kubeadm.validate(j.Role)
}

func isFullVersion(text string) bool {
	v, err := version.Parse(text)
	return err == nil && v.String() == text
}

func isAbsolutePath(name string) bool {
	return path.IsAbs(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

func (k Kubeadm) validate(role Role) error {
	if k.Apply && role != ControlPlane {
		return errors.New("kubeadm.apply is set for a node that is not part of the control plane")
	}
	if dir := k.PatchesDirectory; dir != "" && !isAbsolutePath(dir) {
		return errors.Errorf("kubeadm.patchesDirectory %q is not an absolute path", dir)
	}
	for _, image := range k.Images {
		if !imagePattern.MatchString(image) {
			return errors.Errorf("kubeadm.images holds %q, which is not the name of an image", image)
		}
	}
	return nil
}
