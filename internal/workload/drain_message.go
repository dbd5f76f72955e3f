package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// A message names so many pods for each cause, and so many causes of one kind.
const namedPods, namedCauses = 3, 3

const stillTerminating = "still terminating"

// podsByCause are pods, by what there is to say of them.
type podsByCause map[string][]*corev1.Pod

func (p podsByCause) add(cause string, pod *corev1.Pod) { p[cause] = append(p[cause], pod) }

// String is the same in whatever order the pods were added.
func (p podsByCause) String() string {
	var said []string
	var unnamed []*corev1.Pod
	for _, cause := range slices.Sorted(maps.Keys(p)) {
		switch pods := p[cause]; {
		case len(pods) == 0:
		case len(said) < namedCauses:
			said = append(said, fmt.Sprintf("%s: %s.", NamePods(pods), strings.TrimRight(cause, ". ")))
		default:
			unnamed = append(unnamed, pods...)
		}
	}
	if len(unnamed) > 0 {
		said = append(said, NamePods(unnamed)+": other causes.")
	}
	return strings.Join(said, " ")
}

func sentences(groups ...podsByCause) string {
	var said []string
	for _, group := range groups {
		if text := group.String(); text != "" {
			said = append(said, text)
		}
	}
	return strings.Join(said, " ")
}

// NamePods names the first few in a message, and counts the rest.
func NamePods(pods []*corev1.Pod) string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = pod.Namespace + "/" + pod.Name
	}
	slices.Sort(names)
	switch {
	case len(names) == 0:
		return ""
	case len(names) == 1:
		return "Pod " + names[0]
	case len(names) <= namedPods:
		return "Pods " + strings.Join(names, ", ")
	default:
		return fmt.Sprintf("Pods %s and %d more", strings.Join(names[:namedPods], ", "), len(names)-namedPods)
	}
}
