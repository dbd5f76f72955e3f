package wire

const (
	// PodCommand is the argument with which the agent, in a privileged pod that shares the node's processes,
	// puts itself on the node and then acts as for SubmitCommand.
	PodCommand = "deliver"

	// PodJobFile takes the place of the standard input in a pod.
	PodJobFile = "/job/job.json"
	// PodResultFile is the pod's termination message. It gets the final journal, shortened to fit.
	PodResultFile = "/dev/termination-log"
)
