package kubelet

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"
)

// Signal is free space that a kubelet watches.
type Signal string

// NodeFS is the file system of the RootDir, and ImageFS that of the runtime's images.
const (
	NodeFS  Signal = "nodefs.available"
	ImageFS Signal = "imagefs.available"
)

// defaultEviction is DefaultEvictionHard in pkg/kubelet/eviction.
var defaultEviction = map[Signal]string{NodeFS: "10%", ImageFS: "15%"}

// RootDir is where the kubelet keeps its pods' files.
func (s Settings) RootDir() string {
	dir := "/var/lib/kubelet"
	for _, f := range s.flags() {
		if f.name == "--root-dir" {
			dir = f.value
		}
	}
	return dir
}

// EvictsBelow returns how many bytes a file system of that capacity must have free for the kubelet to evict no pod.
// A threshold that cannot be read counts as none, since no kubelet runs with it.
func (s Settings) EvictsBelow(signal Signal, capacity int64) int64 {
	threshold := s.evictionHard(signal)
	if threshold == "100%" {
		return 0 // The kubelet takes that for "never".
	}
	if number, relative := strings.CutSuffix(threshold, "%"); relative {
		percent, _ := strconv.ParseFloat(number, 64)
		return int64(float64(capacity) * percent / 100)
	}
	quantity, _ := resource.ParseQuantity(threshold)
	return quantity.Value()
}

// evictionHard follows cmd/kubelet/app/server.go: flags replace all of the file's thresholds, and those the defaults.
func (s Settings) evictionHard(signal Signal) (threshold string) {
	var flagged bool
	for _, f := range s.flags() {
		if f.name != "--eviction-hard" {
			continue
		}
		flagged = true
		for pair := range strings.SplitSeq(f.value, ",") {
			if name, value, _ := strings.Cut(pair, "<"); Signal(strings.TrimSpace(name)) == signal {
				threshold = strings.TrimSpace(value)
			}
		}
	}
	if flagged {
		return threshold
	}
	var config struct {
		EvictionHard                 map[Signal]string `json:"evictionHard"`
		MergeDefaultEvictionSettings bool              `json:"mergeDefaultEvictionSettings"`
	}
	_ = yaml.Unmarshal(s.Config, &config) // What cannot be read sets none.
	threshold, set := config.EvictionHard[signal]
	if !set && (config.EvictionHard == nil || config.MergeDefaultEvictionSettings) {
		return defaultEviction[signal]
	}
	return threshold
}
