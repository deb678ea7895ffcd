#!/bin/bash
# seeds.sh DIR: writes small, valid files for the suite's programs, the same ones every time.
# It needs the suite's jasper, opj_compress, libtiff, bsdtar and sndfile-convert on PATH.
set -euo pipefail
export LC_ALL=C TZ=UTC
mkdir -p "$1"/{archives,jasper,openjpeg,sounds,tiffcrop,.work}
cd "$1/.work"

pixels() { for ((i = 0; i < $1; i++)); do printf %b "\\$(printf %03o $((i * 37 % 8 * 32)))"; done; }

make_images() {
    { printf 'P6\n8 8\n255\n' && pixels 192; } >colour.ppm
    { printf 'P5\n8 8\n255\n' && pixels 64; } >grey.pgm
    ppm2tiff -c none grey.pgm ../tiffcrop/grey.tif
    ppm2tiff -c lzw -R 72 colour.ppm ../tiffcrop/lzw.tif
    tiffcp -c packbits -t -w 16 -l 16 ../tiffcrop/grey.tif ../tiffcrop/tiled.tif
    jasper -f colour.ppm -T jp2 -O numrlvls=2 -F ../jasper/colour.jp2
    jasper -f grey.pgm -T jpc -O numrlvls=2 -F ../jasper/grey.jpc
    jasper -f grey.pgm -T bmp -F ../jasper/grey.bmp
    jasper -f grey.pgm -T ras -F ../jasper/grey.ras
    opj_compress -i colour.ppm -n 2 -o ../openjpeg/colour.jp2 >/dev/null
    opj_compress -i grey.pgm -n 2 -t 4,4 -o ../openjpeg/tiled.j2k >/dev/null
}

make_archives() {
    local format
    printf 'A tortoise walks.\n' >walk.txt
    ln -s walk.txt link
    printf '#mtree\n%s\n%s\n' 'walk.txt type=file mode=644 time=1582452000.0 uid=0 gid=0 size=18' \
        'link type=link mode=777 time=1582452000.0 uid=0 gid=0 link=walk.txt' >../archives/list.mtree
    for format in pax gnutar odc zip 7zip; do
        bsdtar -c -b 1 --format $format -f ../archives/two.$format @../archives/list.mtree
    done
    bsdtar -c --format ar -f ../archives/one.ar --exclude link @../archives/list.mtree
}

make_sounds() {
    local format
    # An AU file: 64 samples of 16 bits, in one channel at 8 kHz.
    { printf '.snd\0\0\0\30\0\0\0\200\0\0\0\3\0\0\37\100\0\0\0\1' && pixels 128; } >../sounds/pcm.au
    for format in wav aif caf w64 voc; do
        sndfile-convert ../sounds/pcm.au ../sounds/pcm.$format
    done
    sndfile-convert -ima-adpcm ../sounds/pcm.au ../sounds/adpcm.wav
}

make_images
make_archives
make_sounds
cd ..
rm -r .work
