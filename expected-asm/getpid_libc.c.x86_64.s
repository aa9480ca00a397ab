# asmgate golden, format 1
# function: getpid_libc
# arch: x86_64
# language: c
# compiler: gcc 12.2.0
# flags: -O2 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE

   sub    rsp, 8
   call   getpid                       <- calls getpid
   add    rsp, 8
   cdqe
   ret
