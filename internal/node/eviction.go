package node

// DefaultEvictionHard returns the thresholds that an input's evictionHard is merged over.
func DefaultEvictionHard() map[string]string {
	return map[string]string{"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%"}
}
