package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// EtcdMinor is a release series of etcd, such as 3.6. The zero value is an unknown one.
type EtcdMinor struct {
	Major int `json:"major"`
	Minor int `json:"minor"`
}

func parseEtcdMinor(text string) (m EtcdMinor) {
	if _, err := fmt.Sscanf(strings.TrimPrefix(text, "v"), "%d.%d", &m.Major, &m.Minor); err != nil {
		return EtcdMinor{}
	}
	return m
}

// After reports whether the series is a later one.
func (m EtcdMinor) After(other EtcdMinor) bool {
	return cmp.Or(cmp.Compare(m.Major, other.Major), cmp.Compare(m.Minor, other.Minor)) > 0
}

func (m EtcdMinor) String() string { return fmt.Sprintf("%d.%d", m.Major, m.Minor) }

// EtcdVersions returns what the member at a client URL runs, and what it knows its cluster to have agreed on.
func (n Node) EtcdVersions(ctx context.Context, m *EtcdMember, url string) (server, cluster EtcdMinor, err error) {
	var answer struct{ EtcdServer, EtcdCluster string }
	err = n.askEtcd(ctx, m, url+"/version", &answer)
	return parseEtcdMinor(answer.EtcdServer), parseEtcdMinor(answer.EtcdCluster), errors.Wrap(err, "failed to ask etcd for its version")
}

// EtcdMinorOf returns the series that an image's tag names.
func EtcdMinorOf(image string) EtcdMinor { return parseEtcdMinor(ImageTag(image)) }

// HasLaterTag reports whether one image of etcd is a later release than another, or a later build of the same.
func HasLaterTag(image, other string) bool {
	numbers := func(image string) []int {
		n := make([]int, 4)
		_, _ = fmt.Sscanf(strings.TrimPrefix(ImageTag(image), "v"), "%d.%d.%d-%d", &n[0], &n[1], &n[2], &n[3]) // What is missing counts as 0.
		return n
	}
	return slices.Compare(numbers(image), numbers(other)) > 0
}
