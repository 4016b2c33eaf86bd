# The side port of each thinktap.
- targets: ["127.0.0.1:8792"]
