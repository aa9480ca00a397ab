# asmgate golden, format 1
# function: getpid_raw
# arch: aarch64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   mov    x8, #0xac
   svc    #0                           <- makes the getpid system call
   ret
