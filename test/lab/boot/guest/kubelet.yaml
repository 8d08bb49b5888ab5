apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# As on OpenShift.
serverTLSBootstrap: true
rotateCertificates: true
# The rest keeps kubelet's hands off the machine that runs the lab, and that machine's state out of the Node.
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
oomScoreAdj: 0
resolvConf: ""
evictionHard: { memory.available: 1Mi }
imageGCHighThresholdPercent: 100
