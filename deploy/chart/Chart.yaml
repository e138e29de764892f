apiVersion: v2
name: muster
description: Launches gangs of pods, and says whether they are up and why not
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.30.0-0"
