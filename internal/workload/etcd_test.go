package workload

import (
	"testing"

	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/etcd"
)

func TestEtcdProblems(t *testing.T) {
	cp1, cp2 := &etcd.Member{ID: 1, Name: "cp1"}, &etcd.Member{ID: 2, Name: "cp2"}
	both := []*etcd.Member{cp1, cp2}
	for want, view := range map[string]etcdView{
		"":                              {hasLeader: true, members: both, alarms: []etcd.MemberAlarm{{MemberID: 1, Type: etcd.AlarmOK}}},
		"its etcd member has no leader": {members: both},
		"etcd has 3 members for 2 control-plane nodes": {hasLeader: true, members: append(both, &etcd.Member{ID: 3, Name: "gone"})},
		"etcd has no member named cp1":                 {hasLeader: true, members: []*etcd.Member{{ID: 1}, cp2}},
		"its etcd member is still a learner":           {hasLeader: true, members: []*etcd.Member{{ID: 1, Name: "cp1", IsLearner: true}, cp2}},
		`its etcd member has raised the alarm NOSPACE (compact and defragment etcd, then run "etcdctl alarm disarm")`: {
			hasLeader: true, members: both, alarms: []etcd.MemberAlarm{{MemberID: 2, Type: etcd.AlarmCorrupt}, {MemberID: 1, Type: etcd.AlarmNoSpace}},
		},
		`etcd's former member ab has left the alarm CORRUPT (replace the corrupt member, then run "etcdctl alarm disarm")`: {
			hasLeader: true, members: both, alarms: []etcd.MemberAlarm{{MemberID: 0xab, Type: etcd.AlarmCorrupt}},
		},
	} {
		if got := view.problem("cp1", []string{"cp1", "cp2"}); got != want {
			t.Errorf("found %q, want %q", got, want)
		}
	}
}
