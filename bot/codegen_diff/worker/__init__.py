"""The worker runs in the project's own interpreter, and needs only the standard library and the compiler.

supervisor      records the files that are touched; ends everything when the controller goes away
└ server        imports torch and warms it up, once
  └ file        imports one side's fixture file
    └ case      captures or verifies one case
"""
