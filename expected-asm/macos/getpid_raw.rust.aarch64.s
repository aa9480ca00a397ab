# asmgate golden, format 1
# function: getpid_raw
# arch: aarch64
# language: rust
# compiler: rustc 1.94.0 (4a4ef493e 2026-03-02)
# flags: -C opt-level=2 -C panic=abort

   mov    w16, #0x14
   svc    #0x80                        <- makes the getpid system call
   ret
