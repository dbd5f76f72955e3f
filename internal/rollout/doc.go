// Package rollout decides which machines of a hop may start now. It is pure: even the time is given to it.
package rollout
